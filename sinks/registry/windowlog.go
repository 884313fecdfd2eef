package registry

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/pgwake/pgwake/sinks/internal/disk"
)

// maxLoggedWindows is far more than a stream sends without storing its cursor.
const maxLoggedWindows = 1024

// windowLog stores the seqs at which the latest debounce windows ended.
type windowLog struct {
	Stream string   `json:"stream"`
	Ends   []uint64 `json:"ends"`
	// path is empty if the log is not kept.
	path string
}

func (l *windowLog) load(folder string) error {
	if folder == "" {
		return nil
	}
	l.path = filepath.Join(folder, "windows.json")
	content, err := os.ReadFile(l.path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	var stored windowLog
	if err == nil {
		err = json.Unmarshal(content, &stored)
	}
	if err != nil {
		return fmt.Errorf("cannot read %s: %w; remove it", l.path, err)
	}
	if stored.Stream == l.Stream {
		l.Ends = stored.Ends
	}
	return nil
}

func (l *windowLog) add(end uint64) error {
	if l.path == "" {
		return nil
	}
	l.Ends = append(l.Ends[max(0, len(l.Ends)+1-maxLoggedWindows):], end)
	content, err := json.Marshal(l)
	if err != nil {
		return err
	}
	return disk.Replace(l.path, content)
}
