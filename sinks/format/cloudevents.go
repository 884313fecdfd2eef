package format

import (
	"strconv"
	"strings"
	"unicode"

	"github.com/pgwake/pgwake/event"
	"github.com/pgwake/pgwake/internal/jsontext"
	"github.com/pgwake/pgwake/internal/memo"
)

// cloudEvents wraps the native event in CloudEvents 1.0's JSON format.
type cloudEvents struct {
	renderer *event.Renderer
	subjects memo.Map[event.Shape, string]
}

func (c *cloudEvents) appendMessage(dst []byte, stream string, record *event.Record) []byte {
	dst = appendID(append(dst, `{"specversion":"1.0","id":`...), stream, record)
	source := append(make([]byte, 0, 64), "/pgwake/"...)
	dst = jsontext.AppendString(append(dst, `,"source":`...), append(source, stream...))
	dst = append(append(dst, `,"type":"pgwake.`...), record.Op.String()...)
	dst = append(append(dst, `","subject":`...), c.subjects.Get(record.Shape, subjectOf)...)
	if record.Time != 0 {
		dst = record.AppendTime(append(dst, `,"time":`...))
	}
	// The sequence extension is compared as text, so it has a fixed width.
	const zeros = "00000000000000000000"
	seq := strconv.AppendUint(make([]byte, 0, len(zeros)), record.Seq, 10)
	dst = append(dst, `,"sequence":"`...)
	dst = append(append(dst, zeros[len(seq):]...), seq...)
	dst = append(dst, `","datacontenttype":"application/json","data":`...)
	return append(c.renderer.AppendEvent(dst, stream, record), '}')
}

// subjectOf replaces control characters, which an attribute may not hold.
func subjectOf(shape *event.Shape) string {
	return jsontext.Quote(strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return unicode.ReplacementChar
		}
		return r
	}, shape.String()))
}
