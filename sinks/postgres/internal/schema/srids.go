package schema

import (
	"context"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"iter"
	"regexp"
	"strconv"

	"go.uber.org/zap"

	"github.com/pgwake/pgwake/event"
	"github.com/pgwake/pgwake/internal/pg"
	"github.com/pgwake/pgwake/sinks/postgres/internal/pipeline"
)

// SRIDs copies each row of spatial_ref_sys that the replica lacks, when a column's
// type or a value first names it. PostGIS takes a geography only if its SRID is
// there, and needs a geometry's to transform it.
type SRIDs struct {
	db     *pipeline.Conn
	source *source
	log    *zap.Logger
	// checked has those that were looked up, and for what need.
	checked map[uint32]sridNeed
}

// sridNeed says how much a type needs its SRIDs.
type sridNeed int

const (
	noSRID sridNeed = iota
	wantsSRID
	needsSRID
)

func sridNeedOf(t *event.Type) (need sridNeed) {
	for inner := range t.Within() {
		switch {
		case inner.Extension != "postgis":
		case inner.Name == "geography":
			return needsSRID
		case inner.Name == "geometry":
			need = wantsSRID
		}
	}
	return need
}

// sridNeeds returns the columns' needs, up to the last that has any.
func sridNeeds(shape *event.Shape) []sridNeed {
	needs := make([]sridNeed, len(shape.Columns))
	end := 0
	for i, column := range shape.Columns {
		needs[i] = sridNeedOf(column.Type)
		if needs[i] != noSRID {
			end = i + 1
		}
	}
	return needs[:end]
}

// sridsIn yields the SRID of a geometry's hex EWKB or, if nested, those of
// all geometries in the text of an array or a composite.
func sridsIn(text []byte, nested bool) iter.Seq[uint32] {
	const hasSRID = 0x20000000
	return func(yield func(uint32) bool) {
		var header [9]byte // byte order, type and SRID
		for start := 0; start+2*len(header) <= len(text); start++ {
			_, err := hex.Decode(header[:], text[start:start+2*len(header)])
			order := binary.ByteOrder(binary.LittleEndian)
			if header[0] == 0 {
				order = binary.BigEndian
			}
			found := err == nil && header[0] <= 1 && order.Uint32(header[1:])&hasSRID != 0
			if found && !yield(order.Uint32(header[5:])) || !nested {
				return
			}
			// A geometry can start only where a run of hex digits does.
			for start < len(text) && (text[start] >= '0' && text[start] <= '9' || text[start] >= 'A' && text[start] <= 'F') {
				start++
			}
		}
	}
}

// CopyForRow copies the SRIDs of a row of t.
func (s *SRIDs) CopyForRow(ctx context.Context, t *Table, row event.Row) {
	for position, need := range t.sridNeeds {
		var value []byte
		value, row = row.Next()
		s.copyForValue(ctx, t.Shape, t.Shape.Columns[position].Type, need, value)
	}
}

func (s *SRIDs) copyForValue(ctx context.Context, shape *event.Shape, t *event.Type, need sridNeed, value []byte) {
	if need == noSRID {
		return
	}
	for srid := range sridsIn(value, !t.IsGeometry()) {
		if s.checked[srid] < need {
			s.db.About = shape.String()
			s.copy(ctx, srid, need)
		}
	}
}

var modifierSRID = regexp.MustCompile(`,(\d+)\)$`)

// copyForModifier copies the SRID of a type such as geography(Point,4326).
func (s *SRIDs) copyForModifier(ctx context.Context, t *event.Type, sql string) {
	match, need := modifierSRID.FindStringSubmatch(sql), sridNeedOf(t)
	if match == nil {
		return
	}
	if srid, err := strconv.ParseUint(match[1], 10, 31); err == nil && s.checked[uint32(srid)] < need {
		s.copy(ctx, uint32(srid), need)
	}
}

// copy leaves alone a row that the replica has, whatever it says.
func (s *SRIDs) copy(ctx context.Context, srid uint32, need sridNeed) {
	s.checked[srid] = need
	table, values := readSRID(ctx, s.db, srid)
	if values != "" {
		return
	}
	s.source.read(ctx, func(db *pipeline.Conn) { _, values = readSRID(ctx, db, srid) })
	if values == "" {
		return
	}
	insert := fmt.Sprintf("INSERT INTO %s (srid, auth_name, auth_srid, srtext, proj4text) VALUES (%s)", table, values)
	denied := s.db.Try(ctx, insert+" on conflict do nothing", pg.InsufficientPrivilege) != nil
	if denied && need == needsSRID {
		s.db.Refuse("%s needs SRID %d, which the replica lacks and its role may not add; have a superuser run this there: %s", s.db.About, srid, insert)
	} else if denied {
		s.log.Warn("the replica cannot transform a table's geometries until a superuser adds their SRID", zap.String("table", s.db.About), zap.String("run", insert))
	}
}

// readSRID returns the name of spatial_ref_sys, and its row for an SRID as SQL
// on one line. values is empty if there is no such row.
func readSRID(ctx context.Context, db *pipeline.Conn, srid uint32) (table, values string) {
	schema := extensionSchema(ctx, db, "postgis")
	if schema == "" {
		return "", ""
	}
	table = pg.Ident(schema) + ".spatial_ref_sys"
	return table, pipeline.Ask[string](ctx, db, `select to_json(regexp_replace(format('%s, %L, %L, %L, %L', srid, auth_name, auth_srid, srtext, proj4text), '[\r\n]+', ' ', 'g'))
		from `+table+" where srid = $1::bigint", srid)
}
