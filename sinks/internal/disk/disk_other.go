//go:build !linux

package disk

import "os"

// StartWriteback does nothing outside Linux.
func StartWriteback(*os.File, int64, int64) {}
