package event

import "github.com/pgwake/pgwake/internal/jsontext"

// form is a way to turn Postgres's text into JSON.
type form uint8

const (
	asString form = iota
	asBool
	asNumber
	asJSON
	asBase64
	asTimestamp
	asTimestampTZ
	asArray
	asObject
	asGeometry
	asOverridden
)

// builtinForms has the types of pg_catalog that are not shown as their text.
var builtinForms = map[string]form{
	"bool": asBool,
	"int2": asNumber, "int4": asNumber, "int8": asNumber, "oid": asNumber, "float4": asNumber, "float8": asNumber,
	"json": asJSON, "jsonb": asJSON,
	"bytea":     asBase64,
	"timestamp": asTimestamp, "timestamptz": asTimestampTZ,
}

// valuePlan says how to render the values of one type.
type valuePlan struct {
	form      form
	delimiter byte
	element   *valuePlan
	fields    []member
	override  AppendFunc
}

// member is a column, or a field of a composite.
type member struct {
	// label is the name as JSON, between a comma and a colon.
	label string
	valuePlan
}

// shapePlan holds all that is the same for every event of a shape.
type shapePlan struct {
	shape *Shape
	// heads has, by Op, the text from the end of seq to the start of the key.
	heads   [len(opNames)]string
	columns []member
	// geometries are positions in columns.
	geometries []int
}

// maxPlans bounds the plans that a renderer keeps as shapes come and go.
const maxPlans = 1 << 15

func (r *Renderer) planFor(shape *Shape) *shapePlan {
	if r.plan != nil && r.plan.shape == shape {
		return r.plan
	}
	if r.plan = r.plans[shape]; r.plan == nil {
		if r.plans == nil || len(r.plans) >= maxPlans {
			r.plans = map[*Shape]*shapePlan{}
		}
		r.plan = r.planShape(shape)
		r.plans[shape] = r.plan
	}
	return r.plan
}

func (r *Renderer) planShape(shape *Shape) *shapePlan {
	plan := &shapePlan{shape: shape}
	names := `","schema":` + jsontext.Quote(shape.Schema) + `,"table":` + jsontext.Quote(shape.Name) + `,"key":`
	for op, name := range opNames {
		plan.heads[op] = `,"op":"` + name + names
	}
	for i, column := range shape.Columns {
		plan.columns = append(plan.columns, r.planMember(column.Name, column.SQL, column.Type))
		if column.Type.IsGeometry() {
			plan.geometries = append(plan.geometries, i)
		}
	}
	return plan
}

func (r *Renderer) planMember(name, sql string, t *Type) member {
	return member{label: "," + jsontext.Quote(name) + ":", valuePlan: r.planValue(sql, t)}
}

func (r *Renderer) planValue(sql string, t *Type) valuePlan {
	for t.Kind == Domain {
		sql, t = t.ElemSQL, t.Elem
	}
	if r.Override != nil {
		if override := r.Override(sql, t); override != nil {
			return valuePlan{form: asOverridden, override: override}
		}
	}
	switch {
	case t.Kind == Array:
		plan := valuePlan{form: asArray, delimiter: ',', element: new(r.planValue(sql, t.Elem))}
		if t.Delimiter != "" {
			plan.delimiter = t.Delimiter[0]
		}
		return plan
	case t.Kind == Composite:
		plan := valuePlan{form: asObject}
		for _, field := range t.Fields {
			plan.fields = append(plan.fields, r.planMember(field.Name, field.SQL, field.Type))
		}
		return plan
	case t.IsGeometry():
		return valuePlan{form: asGeometry}
	case t.Decimals != nil:
		return valuePlan{form: asOverridden, override: func(dst, text []byte) ([]byte, bool) {
			return append(AppendAmount(append(dst, '"'), text, *t.Decimals), '"'), true
		}}
	case t.Schema == "pg_catalog":
		return valuePlan{form: builtinForms[t.Name]}
	}
	return valuePlan{form: asString}
}
