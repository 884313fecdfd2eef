package config

import (
	"fmt"
	"net/url"
	"regexp"
	"strings"
)

// readSecret returns a file's text without its final line break.
func readSecret(path string) (string, error) {
	data, err := readText(path)
	secret := strings.TrimRight(string(data), "\r\n")
	if err == nil && secret == "" {
		err = fmt.Errorf("%s is empty", path)
	}
	return secret, err
}

// withPassword adds a password to a connection string. Setting PGPASSWORD would
// be simpler, but a Postgres sink would then offer it to another server.
func withPassword(source, password string) string {
	if !strings.HasPrefix(source, "postgres://") && !strings.HasPrefix(source, "postgresql://") {
		return source + " password='" + strings.NewReplacer(`\`, `\\`, `'`, `\'`).Replace(password) + "'"
	}
	source = WithoutPasswords(source)
	separator := "?"
	if strings.Contains(source, "?") {
		separator = "&"
	}
	return source + separator + "password=" + strings.ReplaceAll(url.QueryEscape(password), "+", "%20")
}

var (
	// A password may hold a stray / or @. Digits and a slash are a port.
	userPassword    = regexp.MustCompile(`(://[^:/@\s\[]*):(?:[^\s/]*@|\d*[^\d\s/,?][^\s@]*@)`)
	queryPassword   = regexp.MustCompile(`([?&#])\w*password=[^&#\s]*(&?)`)
	keywordPassword = regexp.MustCompile(`\s*\b\w*password\s*=\s*(?:'(?:\\.|[^'\\])*'?|(?:\\.|\S)*)`)
)

// WithoutPasswords removes the password from each URL or libpq keyword string in text.
func WithoutPasswords(text string) string {
	for queryPassword.MatchString(text) {
		text = queryPassword.ReplaceAllStringFunc(text, func(match string) string {
			if strings.HasSuffix(match, "&") {
				return match[:1]
			}
			return ""
		})
	}
	return keywordPassword.ReplaceAllString(userPassword.ReplaceAllString(text, "$1@"), "")
}
