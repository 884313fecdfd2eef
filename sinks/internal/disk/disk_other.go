//go:build !linux

package disk

import "os"

// SyncData makes a file's contents durable.
func SyncData(file *os.File) error { return file.Sync() }

// StartWriteback does nothing outside Linux.
func StartWriteback(*os.File, int64, int64) {}

// BootID is unknown outside Linux.
func BootID() string { return "" }
