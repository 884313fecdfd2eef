package main

import (
	"fmt"
	"io/fs"
	"path/filepath"
)

func reportMemory(work string, used usage) {
	report(work, fmt.Sprint(used.peakBytes>>20, " MB"), "", "", "< 256", "")
}

func folderSize(dir string) (size int64) {
	check(filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			size += must(entry.Info()).Size()
		}
		return err
	}))
	return size
}

func memory(b *bench) {
	rows := 5 * b.rows
	d := b.orders(rows)
	s := d.stream("slot", "logical", "--no-snapshot")
	s.sync()
	d.exec("update orders set total = total + 1")
	reportMemory(fmt.Sprintf("memory in a transaction of %g M updates", float64(rows)/1e6), s.syncWant(rows))
}
