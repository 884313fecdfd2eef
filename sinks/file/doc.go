// Package file appends events to a file, each exactly once.
//
// The lines themselves cannot say how far the file has got, as not every
// format shows a seq. So a journal beside the file, .NAME.cursor, holds three
// marks, each a seq and the file's size at that seq:
//
//   - synced: on the disk for certain. Only this is acknowledged, so the
//     log keeps everything after it.
//   - written: handed to the kernel.
//   - writing: about to be.
//
// Syncing file and journal for every batch would be simpler, but would cost a
// one-row batch two trips to the disk. Instead they are synced once a second,
// and the later two marks carry a checksum of the bytes since synced. On
// opening, the sink resumes from the furthest mark whose bytes are really there.
//
// Bytes beyond that mark stay if they cannot be the sink's own, which is so
// unless a write was under way or the machine went down. Otherwise they move
// to .NAME.torn and their events are written again. Nothing is ever deleted
// but what this process has just written.
//
// A file that does not match the synced mark was moved away or emptied. The
// sink goes on from where it was, at the end of whatever is now at the path.
// Rotation is that same case, so it needs no recovery of its own.
//
// Every write to a compressed file is a whole gzip member or zstd frame, so
// every mark is a place where the file may end.
package file
