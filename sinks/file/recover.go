package file

import (
	"io"
	"os"
	"path/filepath"

	"go.uber.org/zap"

	"github.com/pgwake/pgwake/sinks"
	"github.com/pgwake/pgwake/sinks/internal/disk"
)

// attach opens whatever is at the path, and brings it and the journal into step.
func (a *appender) attach() (err error) {
	if a.file, err = openLocked(a.path, os.O_RDWR|os.O_APPEND); err != nil {
		return err
	}
	if a.opened, err = a.file.Stat(); err != nil {
		return err
	}
	seq, err := a.recoverSeq(a.opened.Size())
	if err != nil {
		return err
	}
	end, err := a.prepareEnd()
	if err != nil {
		return err
	}
	if err := disk.SyncFolder(filepath.Dir(a.path)); err != nil {
		return err
	}
	end.Seq = a.journal.handOver(a.stream, seq)
	a.journal.Boot = bootID()
	a.journal.Closed = false
	return a.journal.commit(end)
}

// recoverSeq returns how far the journal's stream has got, having removed
// from the file anything of that stream's that goes further.
func (a *appender) recoverSeq(size int64) (uint64, error) {
	j := &a.journal
	if j.Generation == 0 {
		return 0, nil
	}
	same, err := hasBytes(a.file, j.Synced.Size-j.Synced.Tail, j.Synced.Size, j.Synced.TailSum)
	if err != nil {
		return 0, err
	}
	// Only a power cut can lose a journal state that was saved but not synced.
	journalIsLatest := j.Closed || (j.Boot != "" && j.Boot == bootID())
	if !same || (journalIsLatest && size < j.Written.Size) {
		// The file was moved away or emptied, and took its events with it.
		return j.Written.Seq, nil
	}

	reached := j.Synced
	for _, later := range []mark{j.Writing, j.Written} {
		there, err := hasBytes(a.file, j.Synced.Size, later.Size, later.Sum)
		if err != nil {
			return 0, err
		}
		if there {
			reached = later
			break
		}
	}
	if size == reached.Size {
		return reached.Seq, nil
	}
	if journalIsLatest && reached == j.Writing {
		// Someone else wrote the rest. It stays if events can follow it.
		if ended, err := disk.EndsLine(a.file, size); err != nil || ended || a.compression != plain {
			return reached.Seq, err
		}
	}
	return reached.Seq, a.setAside(reached.Size, size)
}

func (a *appender) setAside(start, end int64) error {
	torn := beside(a.path, ".torn")
	if err := disk.AppendLines(torn, io.NewSectionReader(a.file, start, end-start)); err != nil {
		return err
	}
	a.log.Warn("moved the unfinished end of a file aside; any events in it are written again",
		zap.String("file", a.path), zap.String("to", torn), zap.Int64("bytes", end-start))
	return a.file.Truncate(start)
}

// prepareEnd makes the file fit to append to, syncs it and marks its end.
func (a *appender) prepareEnd() (mark, error) {
	head, err := io.ReadAll(io.NewSectionReader(a.file, 0, 4))
	if err != nil || len(head) == 0 {
		return mark{}, err
	}
	if found := sniff(head); found != a.compression {
		return mark{}, sinks.Refusef("%s has compression %s, not %s; move it away or name another file", a.path, found, a.compression)
	}
	if a.compression == plain {
		if err := disk.EndLine(a.file); err != nil {
			return mark{}, err
		}
	}
	size, err := a.file.Seek(0, io.SeekEnd)
	if err != nil {
		return mark{}, err
	}
	tail := make([]byte, min(size, tailSize))
	start := size - int64(len(tail))
	if _, err := a.file.ReadAt(tail, start); err != nil {
		return mark{}, err
	}
	return mark{Size: start}.after(tail, 0), a.file.Sync()
}

// bootID changes whenever the kernel starts, and is empty outside Linux.
func bootID() string {
	id, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	return string(id)
}
