package registry

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/pgwake/pgwake/sinks/file"
)

// maxNotedWindows is far more than a stream sends without storing its cursor.
const maxNotedWindows = 1024

// windowNotes remember where the latest debounce windows ended.
type windowNotes struct {
	Stream string   `json:"stream"`
	Ends   []uint64 `json:"ends"`
	// path is empty if the notes are not kept.
	path string
}

func (n *windowNotes) load(folder string) error {
	if folder == "" {
		return nil
	}
	n.path = filepath.Join(folder, "windows.json")
	content, err := os.ReadFile(n.path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	var stored windowNotes
	if err == nil {
		err = json.Unmarshal(content, &stored)
	}
	if err != nil {
		return fmt.Errorf("cannot read %s: %w; remove it", n.path, err)
	}
	if stored.Stream == n.Stream {
		n.Ends = stored.Ends
	}
	return nil
}

func (n *windowNotes) add(end uint64) error {
	if n.path == "" {
		return nil
	}
	n.Ends = append(n.Ends[max(0, len(n.Ends)+1-maxNotedWindows):], end)
	content, err := json.Marshal(n)
	if err != nil {
		return err
	}
	return file.Replace(n.path, content)
}
