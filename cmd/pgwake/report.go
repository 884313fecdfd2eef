package main

import (
	"encoding/json"
	"fmt"
	"io"
	"strings"
)

// report is what detect, status and verify find.
type report interface{ WriteText(io.Writer) error }

// printReport prints a report as text or JSON, once reword has put it in the command's words.
func printReport(r report, asJSON bool, reword func(string) string) error {
	var text strings.Builder
	var err error
	if asJSON {
		encoder := json.NewEncoder(&text)
		encoder.SetIndent("", "  ")
		encoder.SetEscapeHTML(false)
		err = encoder.Encode(r)
	} else {
		err = r.WriteText(&text)
	}
	if err == nil {
		_, err = fmt.Print(reword(text.String()))
	}
	return err
}
