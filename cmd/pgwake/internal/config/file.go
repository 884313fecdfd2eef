package config

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"github.com/pelletier/go-toml/v2/unstable"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/pgwake/pgwake/sinks"
)

const (
	defaultPath    = "pgwake.toml"
	configVariable = "PGWAKE_CONFIG"
	maxFileBytes   = 1 << 20
)

// File is what a pgwake.toml says, by the name of the setting.
type File map[string]*entry

// Path returns the file that --config means.
func Path(flag string) string { return cmp.Or(flag, os.Getenv(configVariable), defaultPath) }

// ReadFile reads the file that --config means. It returns nil if none was named
// and the working directory has none.
func ReadFile(flag string) (File, error) {
	path := Path(flag)
	data, err := readText(path)
	if errors.Is(err, fs.ErrNotExist) {
		if flag == "" && os.Getenv(configVariable) == "" {
			return nil, nil
		}
		return nil, fmt.Errorf("there is no file %s; `pgwake init` writes one", path)
	} else if err != nil {
		return nil, err
	}
	var document map[string]any
	if err := toml.Unmarshal(data, &document); err != nil {
		return nil, syntaxError(path, data, err)
	}

	file := File{}
	lines := keyLines(data)
	for _, key := range slices.SortedFunc(maps.Keys(document), func(a, b string) int { return lines[a] - lines[b] }) {
		where := fmt.Sprintf("%s:%d", path, lines[key])
		setting, err := settingForKey(key)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", where, err)
		}
		found := &entry{where: where + ": " + key}
		if file[setting.Name] != nil {
			return nil, fmt.Errorf("%s: %s is set twice", where, setting.Name)
		}
		if err := found.fill(setting, document[key]); err != nil {
			return nil, fmt.Errorf("%s: %w", found.where, err)
		}
		file[setting.Name] = found
	}
	return file, nil
}

// syntaxError gives the line but not its text, which may hold a password.
func syntaxError(path string, data []byte, err error) error {
	cause := strings.TrimPrefix(err.Error(), "toml: ")
	if decode, ok := errors.AsType[*toml.DecodeError](err); ok {
		line, _ := decode.Position()
		path = fmt.Sprintf("%s:%d", path, line)
		if lines := strings.Split(string(data), "\n"); line <= len(lines) && strings.ContainsAny(lines[line-1], "\u00a0‘’“”") {
			cause = "the line has a no-break space or curly quotes; type plain ones"
		}
	}
	return fmt.Errorf("%s: not valid TOML: %s", path, cause)
}

// readText reads a small file as UTF-8, or as its byte order mark says.
func readText(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), maxFileBytes+1))
	if len(data) > maxFileBytes {
		return nil, fmt.Errorf("%s is over the limit of 1 MiB; is it the right file?", path)
	}
	return data, err
}

// keyLines returns the line on which each top-level key of a valid document first appears.
func keyLines(data []byte) map[string]int {
	var parser unstable.Parser
	parser.Reset(data)
	lines := map[string]int{}
	line, counted := 1, 0 // parser.Shape would count from the start for each key
	inTable := false
	for parser.NextExpression() {
		expression := parser.Expression()
		if expression.Kind != unstable.KeyValue {
			inTable = true
		} else if inTable {
			continue
		}
		parts := expression.Key()
		parts.Next()
		key := parts.Node()
		line += bytes.Count(data[counted:key.Raw.Offset], []byte("\n"))
		counted = int(key.Raw.Offset)
		if _, seen := lines[string(key.Data)]; !seen {
			lines[string(key.Data)] = line
		}
	}
	return lines
}

func settingForKey(key string) (*Setting, error) {
	name := strings.ReplaceAll(strings.ToLower(key), "_", "-")
	var valid []string
	for _, setting := range new(Config).Settings() {
		switch matches := setting.Name == name; {
		case matches && setting.Secret:
			return nil, fmt.Errorf("%s is a secret: set %s or %[2]s_FILE instead", key, setting.Variable())
		case matches && setting.Once:
			return nil, fmt.Errorf("%s is meant for one start: give --%s instead", key, name)
		case matches:
			return &setting, nil
		case setting.InFile():
			valid = append(valid, setting.Name)
		}
	}
	near, _ := Nearest(name, valid)
	return nil, fmt.Errorf("unknown key %.100q; did you mean %q?", key, near)
}

// fill takes a decoded TOML value.
func (e *entry) fill(setting *Setting, value any) error {
	if _, isArray := value.([]any); isArray && !setting.list {
		return errors.New("it takes one value, not a list")
	}
	for _, item := range items(value) {
		if table, ok := item.(map[string]any); ok && setting.Name == "sink" {
			sink := sinkTable{}
			if err := sink.add("", table); err != nil {
				return err
			}
			if sink["url"] == "" {
				return errors.New(`each [[sink]] needs a url, as in url = "file:events.jsonl"`)
			}
			e.sinks = append(e.sinks, sink)
		} else if isScalar(item) {
			e.texts = append(e.texts, fmt.Sprint(item))
		} else {
			return errNotScalar
		}
	}
	return nil
}

// items returns the elements of an array, or else the one value.
func items(value any) []any {
	if array, ok := value.([]any); ok {
		return array
	}
	return []any{value}
}

var errNotScalar = errors.New(`it takes a string, a number or a boolean, as in key = "value"`)

func isScalar(value any) bool {
	switch value.(type) {
	case string, bool, int64, float64:
		return true
	}
	return false
}

// sinkTable is a [[sink]]: its url, its name and its options.
type sinkTable map[string]string

// add takes a table's values. It joins lists with commas, and the keys of an inner table with a dot.
func (t sinkTable) add(prefix string, table map[string]any) error {
	for key, value := range table {
		if inner, ok := value.(map[string]any); ok && prefix == "" {
			if err := t.add(key+".", inner); err != nil {
				return err
			}
			continue
		}
		var texts []string
		for _, item := range items(value) {
			if !isScalar(item) {
				return fmt.Errorf("%s%s: %w", prefix, key, errNotScalar)
			}
			texts = append(texts, fmt.Sprint(item))
		}
		t[prefix+key] = strings.Join(texts, ",")
	}
	return nil
}

// spec turns the table into a sink, whose options it becomes.
func (t sinkTable) spec() (sinks.Spec, error) {
	spec, err := sinks.ParseSpec(t["url"])
	if err != nil {
		return spec, err
	}
	spec.Name = cmp.Or(t["name"], spec.Name)
	delete(t, "url")
	delete(t, "name")
	maps.Copy(t, spec.Options)
	spec.Options = t
	return spec, nil
}

var reference = regexp.MustCompile(`\$?\$\{\w+\}`)

// expand replaces each ${NAME} in the entry by that variable.
func (e *entry) expand() (err error) {
	expand := func(text string) string {
		return reference.ReplaceAllStringFunc(text, func(match string) string {
			if strings.HasPrefix(match, "$$") {
				return match[1:]
			}
			value, ok := os.LookupEnv(match[2 : len(match)-1])
			if !ok {
				err = fmt.Errorf("%s: the variable in %s is not set", e.where, match)
			}
			return value
		})
	}
	for i, text := range e.texts {
		e.texts[i] = expand(text)
	}
	for _, table := range e.sinks {
		for key, text := range table {
			table[key] = expand(text)
		}
	}
	return err
}
