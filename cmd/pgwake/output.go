package main

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
	"golang.org/x/term"
)

const eraseLine = "\r\x1b[K"

// console is stderr, where errors and log lines are reworded by asFlags. On a
// terminal it keeps a progress bar below the log.
type console struct {
	file     *os.File
	terminal bool

	mu  sync.Mutex
	bar string
}

func newConsole(file *os.File) *console {
	return &console{file: file, terminal: term.IsTerminal(int(file.Fd())) && os.Getenv("TERM") != "dumb"}
}

func (c *console) Write(line []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	text := asFlags(string(line))
	if c.bar != "" {
		text = eraseLine + text + c.bar
	}
	_, err := c.file.WriteString(text)
	return len(line), err
}

// setBar replaces the bar. An empty one removes it.
func (c *console) setBar(bar string) {
	// A bar that wraps cannot be erased.
	if width, _, err := term.GetSize(int(c.file.Fd())); err == nil && width > 0 {
		bar = fmt.Sprintf("%.*s", width-1, bar)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if bar != c.bar {
		c.bar = bar
		fmt.Fprint(c.file, eraseLine+bar)
	}
}

func newLogger(out *console, format, level string) *zap.Logger {
	threshold, _ := zapcore.ParseLevel(level) // config allows only zap's own names
	layout := zapcore.EncoderConfig{
		TimeKey: "time", LevelKey: "level", MessageKey: "msg", ConsoleSeparator: " ",
		EncodeTime: func(t time.Time, to zapcore.PrimitiveArrayEncoder) {
			to.AppendString(t.UTC().Format("2006-01-02T15:04:05.000Z"))
		},
		EncodeLevel:    zapcore.CapitalLevelEncoder,
		EncodeDuration: zapcore.StringDurationEncoder,
	}
	newEncoder := zapcore.NewConsoleEncoder
	switch {
	case format == "json":
		newEncoder = zapcore.NewJSONEncoder
		layout.EncodeLevel = zapcore.LowercaseLevelEncoder
		layout.EncodeDuration = zapcore.SecondsDurationEncoder
	case out.terminal:
		layout.EncodeTime = zapcore.TimeEncoderOfLayout(time.TimeOnly)
		if os.Getenv("NO_COLOR") == "" {
			layout.EncodeLevel = zapcore.CapitalColorLevelEncoder
		}
	}
	return zap.New(zapcore.NewCore(newEncoder(layout), zapcore.AddSync(out), threshold))
}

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
