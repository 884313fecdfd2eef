package tables

import (
	"regexp"
	"slices"
	"strings"

	"github.com/pgwake/pgwake/catalog"
)

// What a row filter depends on is read off its text, erring towards more.

// sqlToken is a comment, a string, a quoted name, a bare word, or a dot.
var sqlToken = regexp.MustCompile(`(?s)--[^\n]*|/\*.*?\*/|[eE]'(?:[^'\\]|\\.|'')*'|'(?:[^']|'')*'|"(?:[^"]|"")*"|[\pL_][\pL\pN_$]*|[.*]`)

// unreadSyntax is what sqlToken does not follow: dollar quotes and Unicode escapes.
var unreadSyntax = regexp.MustCompile(`\$\w*\$|[uU]&`)

// FilterWords returns the filter's tokens, with names as the catalog has them.
func (d *Definition) FilterWords() []string { return wordsOf(d.Filter) }

func wordsOf(condition string) (words []string) {
	for _, token := range sqlToken.FindAllString(condition, -1) {
		switch {
		case strings.HasPrefix(token, "--") || strings.HasPrefix(token, "/*"):
		case token[0] == '"':
			words = append(words, strings.ReplaceAll(token[1:len(token)-1], `""`, `"`))
		default:
			words = append(words, strings.ToLower(token))
		}
	}
	return words
}

// filtersWholeRow reports whether the filter may use the row as one value, as
// to_jsonb(t), t.* and t.f, which calls f(t), do.
func (d *Definition) filtersWholeRow() bool {
	words := append(d.FilterWords(), "", "")
	for i, word := range words {
		isColumn := func(c catalog.Column) bool { return c.Name == words[i+2] }
		if word == d.Source.Name && (words[i+1] != "." || !slices.ContainsFunc(d.Source.Columns, isColumn)) {
			return true
		}
	}
	return unreadSyntax.MatchString(d.Filter)
}

// FilterInputs returns the attnums of the columns that the filter may use.
func (d *Definition) FilterInputs() (attnums []int16) {
	whole, words := d.filtersWholeRow(), d.FilterWords()
	for _, column := range d.Source.Columns {
		if whole || slices.ContainsFunc(words, func(word string) bool { return strings.EqualFold(word, column.Name) }) {
			attnums = append(attnums, column.Attnum)
		}
	}
	return attnums
}

// outsideWords begin a subquery, or ask for the time or for chance.
var outsideWords = []string{"select", "table", "now", "current_date", "current_time", "current_timestamp", "localtime", "localtimestamp",
	"clock_timestamp", "statement_timestamp", "transaction_timestamp", "timeofday", "age", "random", "current_setting",
	"'now'", "'today'", "'yesterday'", "'tomorrow'"}

// FilterLooksOutside reports whether the filter's text shows that its result for a
// row can change while the row does not.
func (d *Definition) FilterLooksOutside() bool {
	return slices.ContainsFunc(d.FilterWords(), func(word string) bool {
		isColumn := slices.ContainsFunc(d.Source.Columns, func(c catalog.Column) bool { return c.Name == word })
		return !isColumn && slices.Contains(outsideWords, word)
	})
}

// needsHidden reports whether the row filter, or a virtual column that is sent,
// may depend on a column whose values are kept out of the trigger queue.
func (d *Definition) needsHidden() bool {
	if len(d.Hidden) == 0 {
		return false
	}
	inputs := d.FilterInputs()
	for _, column := range d.Source.Columns {
		if column.Virtual && !slices.Contains(d.Hidden, column.Attnum) {
			inputs = append(inputs, column.Inputs...)
		}
	}
	return slices.ContainsFunc(d.Hidden, func(attnum int16) bool { return slices.Contains(inputs, attnum) })
}
