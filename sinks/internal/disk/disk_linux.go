package disk

import (
	"os"

	"golang.org/x/sys/unix"
)

// SyncData makes a file's contents durable.
func SyncData(file *os.File) error {
	if err := unix.Fdatasync(int(file.Fd())); err != nil {
		return &os.PathError{Op: "sync", Path: file.Name(), Err: err}
	}
	return nil
}

// StartWriteback lets the disk work while the next batch is encoded, so that
// the next sync has little to wait for. That sync reports any failure.
func StartWriteback(file *os.File, start, size int64) {
	_ = unix.SyncFileRange(int(file.Fd()), start, size, unix.SYNC_FILE_RANGE_WRITE)
}

// BootID changes whenever the kernel starts, and is empty if it is unknown.
func BootID() string {
	id, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	return string(id)
}
