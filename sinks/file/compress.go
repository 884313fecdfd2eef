package file

import (
	"bytes"
	"path/filepath"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
)

type compression string

const (
	plain   compression = "none"
	gzipped compression = "gzip"
	zstded  compression = "zstd"
)

func compressionOf(path string) compression {
	switch filepath.Ext(path) {
	case ".gz":
		return gzipped
	case ".zst", ".zstd":
		return zstded
	}
	return plain
}

// sniff tells a file's compression by its first bytes.
func sniff(head []byte) compression {
	switch {
	case bytes.HasPrefix(head, []byte{0x1f, 0x8b}):
		return gzipped
	case bytes.HasPrefix(head, []byte{0x28, 0xb5, 0x2f, 0xfd}):
		return zstded
	}
	return plain
}

// A framer appends lines to dst as a compressed frame that stands alone.
type framer func(lines, dst []byte) []byte

// framer returns nil for a plain file.
func (c compression) framer() framer {
	switch c {
	case zstded:
		encoder, _ := zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1)) // only a bad option fails
		return encoder.EncodeAll
	case gzipped:
		writer := gzip.NewWriter(nil)
		return func(lines, dst []byte) []byte {
			frame := bytes.NewBuffer(dst)
			writer.Reset(frame)
			_, _ = writer.Write(lines) // a Buffer takes everything
			_ = writer.Close()
			return frame.Bytes()
		}
	}
	return nil
}
