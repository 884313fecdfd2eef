package postgres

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
)

// PostGIS takes a geography only if its SRID is in spatial_ref_sys, and needs a
// geometry's there to transform it. So the sink copies each that the replica
// lacks, when a column's type or a value first names it.

// spatial says how much a type needs its SRIDs.
type spatial int

const (
	notSpatial spatial = iota
	wantsSRID
	needsSRID
)

func spatialNeed(t *event.Type) (need spatial) {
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

// spatialNeeds returns each column's need, or nil if none has any.
func spatialNeeds(shape *event.Shape) (needs []spatial) {
	for position, column := range shape.Columns {
		if need := spatialNeed(column.Type); need != notSpatial {
			if needs == nil {
				needs = make([]spatial, len(shape.Columns))
			}
			needs[position] = need
		}
	}
	return needs
}

// sridsIn yields the SRIDs of the hex EWKB values in the text of a geometry, or
// of an array or composite that holds some.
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
			if err == nil && header[0] <= 1 && order.Uint32(header[1:])&hasSRID != 0 && !yield(order.Uint32(header[5:])) {
				return
			}
			if !nested {
				return
			}
			for start < len(text) && (text[start] >= '0' && text[start] <= '9' || text[start] >= 'A' && text[start] <= 'F') {
				start++
			}
		}
	}
}

// provideForRow copies the SRIDs of a row of t.
func (s *sink) provideForRow(ctx context.Context, t *table, row event.Row) error {
	for position, need := range t.spatial {
		var value []byte
		value, row = row.Next()
		if need == notSpatial {
			continue
		}
		if err := s.provideForValue(ctx, t.State.Shape, t.State.Shape.Columns[position].Type, need, value); err != nil {
			return err
		}
	}
	return nil
}

func (s *sink) provideForValue(ctx context.Context, shape *event.Shape, t *event.Type, need spatial, value []byte) error {
	for srid := range sridsIn(value, !t.IsGeometry()) {
		if s.srids[srid] < need {
			s.about = shape.String()
			if err := s.provideSRID(ctx, srid, need); err != nil {
				return err
			}
		}
	}
	return nil
}

var modifierSRID = regexp.MustCompile(`,(\d+)\)$`)

// provideForModifier copies the SRID of a type such as geography(Point,4326).
func (s *sink) provideForModifier(ctx context.Context, t *event.Type, sql string) error {
	match, need := modifierSRID.FindStringSubmatch(sql), spatialNeed(t)
	if match == nil || need == notSpatial {
		return nil
	}
	srid, err := strconv.ParseUint(match[1], 10, 31)
	if err != nil || s.srids[uint32(srid)] >= need {
		return err
	}
	return s.provideSRID(ctx, uint32(srid), need)
}

// provideSRID leaves alone a row that the replica has, whatever it says.
func (s *sink) provideSRID(ctx context.Context, srid uint32, need spatial) error {
	s.srids[srid] = need
	table, values, err := s.referenceSystem(ctx, srid)
	if err != nil || values != "" {
		return err
	}
	err = s.readSource(ctx, func(source *session) (err error) {
		_, values, err = source.referenceSystem(ctx, srid)
		return err
	})
	if err != nil || values == "" {
		return err
	}
	insert := fmt.Sprintf("INSERT INTO %s (srid, auth_name, auth_srid, srtext, proj4text) VALUES (%s)", table, values)
	failure, err := s.try(ctx, insert+" on conflict do nothing", noPrivilege)
	if failure == nil {
		return err
	}
	if need == needsSRID {
		return refuse("%s needs SRID %d, which the replica lacks and its role may not add; have a superuser run this there: %s", s.about, srid, insert)
	}
	s.env.Log.Warn("the replica cannot transform a table's geometries until a superuser adds their SRID", zap.String("table", s.about), zap.String("run", insert))
	return nil
}

// referenceSystem returns the name of spatial_ref_sys, and its row for an SRID
// as SQL on one line. values is empty if there is no such row.
func (s *session) referenceSystem(ctx context.Context, srid uint32) (table, values string, err error) {
	schema, err := s.extensionSchema(ctx, "postgis")
	if err != nil || schema == "" {
		return "", "", err
	}
	table = pg.Ident(schema) + ".spatial_ref_sys"
	values, err = ask[string](ctx, s, `select to_json(regexp_replace(format('%s, %L, %L, %L, %L', srid, auth_name, auth_srid, srtext, proj4text), '[\r\n]+', ' ', 'g'))
		from `+table+" where srid = $1::bigint", number(srid))
	return table, values, err
}
