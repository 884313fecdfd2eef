package disk

import (
	"os"

	"golang.org/x/sys/unix"
)

// StartWriteback lets the disk work while the next batch is encoded, so that
// the next sync has little to wait for. That sync reports any failure.
func StartWriteback(file *os.File, start, size int64) {
	_ = unix.SyncFileRange(int(file.Fd()), start, size, unix.SYNC_FILE_RANGE_WRITE)
}
