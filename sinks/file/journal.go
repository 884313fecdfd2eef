package file

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"slices"
	"syscall"
	"time"

	"github.com/pgwake/pgwake/sinks"
	"github.com/pgwake/pgwake/sinks/internal/disk"
)

const (
	// slotSize is a page, so writing one slot cannot damage the other.
	slotSize = 4096
	// maxFormerStreams keeps a state well within its slot.
	maxFormerStreams = 16
	// tailSize is how many bytes are enough to tell one file from another.
	tailSize = 1024
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// mark says that the file's first Size bytes hold the stream through Seq.
type mark struct {
	Seq  uint64 `json:"seq"`
	Size int64  `json:"size"`
	// Sum covers the bytes from the synced mark to Size.
	Sum uint32 `json:"sum"`
	// TailSum covers the Tail bytes before Size.
	Tail    int64  `json:"tail"`
	TailSum uint32 `json:"tail_sum"`
}

// after returns the mark that appending data leads to.
func (m mark) after(data []byte, seq uint64) mark {
	m.Seq = seq
	if len(data) > 0 {
		tail := data[max(0, len(data)-tailSize):]
		m.Size += int64(len(data))
		m.Sum = crc32.Update(m.Sum, castagnoli, data)
		m.Tail, m.TailSum = int64(len(tail)), crc32.Checksum(tail, castagnoli)
	}
	return m
}

type streamCursor struct {
	Stream string `json:"stream"`
	Seq    uint64 `json:"seq"`
}

type state struct {
	Generation uint64 `json:"generation"`
	Stream     string `json:"stream"`
	// Former are the streams that wrote here before, latest first.
	Former  []streamCursor `json:"former,omitempty"`
	Synced  mark           `json:"synced"`
	Written mark           `json:"written"`
	Writing mark           `json:"writing"`
	// Began is when the file got its first event.
	Began time.Time `json:"began,omitzero"`
	// Boot and Closed tell whether a later state may have been lost with the
	// kernel's cache.
	Boot   string `json:"boot"`
	Closed bool   `json:"closed"`
}

// handOver makes stream the writer, and returns the seq that it had reached.
// The present writer has reached seq.
func (s *state) handOver(stream string, seq uint64) uint64 {
	if s.Stream == stream {
		return seq
	}
	if seq > 0 {
		s.Former = slices.Insert(s.Former, 0, streamCursor{s.Stream, seq})
	}
	s.Stream = stream
	seq = 0
	if i := slices.IndexFunc(s.Former, func(c streamCursor) bool { return c.Stream == stream }); i >= 0 {
		seq = s.Former[i].Seq
		s.Former = slices.Delete(s.Former, i, i+1)
	}
	s.Former = s.Former[:min(len(s.Former), maxFormerStreams)]
	return seq
}

// journal keeps a state in a file of two slots. One has the state last synced
// and is left alone; the other takes every save until it is synced in turn.
// Both are overwritten in place, which needs no free space.
type journal struct {
	state
	file *os.File
	// spare is the slot that takes the saves, 0 or 1.
	spare int64
}

// open replaces j with the journal at path. The caller closes j.file, even after an error.
func (j *journal) open(path string) (err error) {
	*j = journal{}
	if j.file, err = openLocked(path, os.O_RDWR); err != nil {
		return err
	}
	slots := make([]byte, 2*slotSize)
	size, err := j.file.ReadAt(slots, 0)
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	for i := range int64(2) {
		line, _, _ := bytes.Cut(slots[i*slotSize:][:slotSize], []byte("\n"))
		sum, body, _ := bytes.Cut(line, []byte(" "))
		var found state
		if string(sum) == checksumText(body) && json.Unmarshal(body, &found) == nil && found.Generation > j.Generation {
			j.state = found
			j.spare = 1 - i
		}
	}
	// Take the room for both slots now, if the file is new.
	if _, err := j.file.WriteAt(slots[size:], int64(size)); err != nil {
		return err
	}
	// A killed process may have left the newer slot unsynced, and the older is
	// about to be overwritten.
	return j.file.Sync()
}

func checksumText(body []byte) string {
	return fmt.Sprintf("%08x", crc32.Checksum(body, castagnoli))
}

// save makes the state outlive this process, but not a power cut.
func (j *journal) save() error {
	j.Generation++
	body, err := json.Marshal(&j.state)
	if err != nil {
		return err
	}
	_, err = j.file.WriteAt(fmt.Appendf(nil, "%s %s\n", checksumText(body), body), j.spare*slotSize)
	return err
}

// commit durably records that the file is synced through at.
func (j *journal) commit(at mark) error {
	at.Sum = 0
	j.Synced, j.Written, j.Writing = at, at, at
	if err := j.save(); err != nil {
		return err
	}
	if err := j.file.Sync(); err != nil {
		return err
	}
	j.spare = 1 - j.spare
	return nil
}

// openLocked opens or creates a file that no other sink has open.
func openLocked(path string, flag int) (*os.File, error) {
	file, err := os.OpenFile(path, flag|os.O_CREATE, disk.FileMode)
	if err != nil {
		return nil, err
	}
	err = syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
	if errors.Is(err, syscall.EWOULDBLOCK) {
		err = sinks.Refusef("another sink or process has locked %s; give each its own file", path)
	}
	if err != nil {
		_ = file.Close()
		return nil, err
	}
	return file, nil
}

// hasBytes reports whether the file's bytes from start to end have this checksum.
func hasBytes(file *os.File, start, end int64, sum uint32) (bool, error) {
	hash := crc32.New(castagnoli)
	read, err := io.Copy(hash, io.NewSectionReader(file, start, end-start))
	return read == end-start && hash.Sum32() == sum, err
}
