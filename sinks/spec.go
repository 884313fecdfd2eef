package sinks

import (
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

// Spec is a built-in sink as the user wrote it. [ParseSpec] makes one from text.
type Spec struct {
	// Name is empty unless the user gave one.
	Name string
	// URL has no options left in it, but may hold credentials: show ID instead.
	URL string
	// Options are the decoded values by name. [Spec.Read] gives them types.
	Options map[string]string
}

var (
	// A name holds no colon or slash, so an = inside a URL is never taken for its end.
	namePrefix = regexp.MustCompile(`^([\pL\pN_][\pL\pN_.-]*)=`)
	urlScheme  = regexp.MustCompile(`^(?:stdout(?:$|[?#])|[A-Za-z][A-Za-z0-9+]*:)`)
	optionName = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9_.-]*$`)
	hostPort   = regexp.MustCompile(`^(?:\[[^\]]*\]|[^:]*)(?::[0-9]*)?$`)
	// The last @ before the path ends the credentials, as a password may hold one.
	urlParts = regexp.MustCompile(`^[^:]*://(?:([^/?]*)@)?([^/?]*)([^?]*)`)

	// The query of a webhook or a Postgres URL belongs to its server. These
	// schemes have no such use for it.
	queryHoldsOptions = []string{"stdout", "file", "tiles", "kafka", "nats"}
)

// ParseSpec reads "[NAME=]URL[#option=value&…]". Values are percent-decoded,
// an option without one is "true", and a repeated option's values are joined
// with commas. Errors never quote text, which may hold a password.
func ParseSpec(text string) (Spec, error) {
	spec := Spec{Options: map[string]string{}}
	if match := namePrefix.FindStringSubmatch(text); match != nil {
		spec.Name = match[1]
		text = text[len(match[0]):]
	}
	if !urlScheme.MatchString(text) {
		return Spec{}, errors.New("a sink is [NAME=]URL, where URL is stdout, file:PATH, tiles:PATH, " +
			"postgres://…, http(s)://…, kafka://host:port/topic or nats://host:port/subject")
	}
	var fragment, query string
	spec.URL, fragment, _ = strings.Cut(text, "#")
	if slices.Contains(queryHoldsOptions, spec.Scheme()) {
		spec.URL, query, _ = strings.Cut(spec.URL, "?")
	}
	if spec.hasCutPassword() {
		return Spec{}, fmt.Errorf("the %s sink's address is not host:port; "+
			"in a password, write / ? and # as %%2F %%3F and %%23", spec.Scheme())
	}
	if err := parseOptions(spec.Options, query+"&"+fragment); err != nil {
		return Spec{}, fmt.Errorf("the %s sink %w", spec.Scheme(), err)
	}
	return spec, nil
}

// hasCutPassword reports whether a password seems to have been cut at a
// reserved character, which would leave part of it in the ID.
func (s Spec) hasCutPassword() bool {
	address := s.Address()
	if slices.ContainsFunc(address.Hosts, func(host string) bool { return !hostPort.MatchString(host) }) {
		return true
	}
	// Only a webhook's path has a use for an @.
	credentials, _, path, _ := s.split()
	return credentials == "" && strings.Contains(path, "@") && !strings.HasPrefix(s.Scheme(), "http")
}

// parseOptions differs from url.ParseQuery in leaving + and ; alone, as tokens
// and header values hold them.
func parseOptions(options map[string]string, text string) error {
	for pair := range strings.SplitSeq(text, "&") {
		if pair == "" {
			continue
		}
		name, escaped, hasValue := strings.Cut(pair, "=")
		if !optionName.MatchString(name) {
			return errors.New("takes options as #name=value&name=value; elsewhere write # ? and & as %23 %3F and %26")
		}
		value, err := url.PathUnescape(escaped)
		if err != nil {
			return fmt.Errorf("has a stray %% in option %s; write it as %%25", name)
		}
		if !hasValue {
			value = "true"
		}
		if earlier, repeated := options[name]; repeated {
			value = earlier + "," + value
		}
		options[name] = value
	}
	return nil
}

// Scheme returns the kind of sink in lower case, such as "stdout" or "https".
func (s Spec) Scheme() string {
	if end := strings.IndexAny(s.URL, ":?"); end >= 0 {
		return strings.ToLower(s.URL[:end])
	}
	return s.URL
}

// Path returns what follows the scheme in "file:PATH" or "file://PATH",
// percent-decoded if it is validly encoded.
func (s Spec) Path() string {
	_, path, _ := strings.Cut(s.URL, ":")
	return unescape(strings.TrimPrefix(path, "//"))
}

// Address is the parts of a URL that may list several hosts, which net/url
// refuses.
type Address struct {
	// User, Password and Path are percent-decoded.
	User, Password string
	// Hosts are each host or host:port.
	Hosts []string
	// Path has no leading slash.
	Path string
}

// Address splits "scheme://user:password@host,host/path". It is empty for a
// sink that names no host.
func (s Spec) Address() Address {
	credentials, hosts, path, _ := s.split()
	user, password, _ := strings.Cut(credentials, ":")
	return Address{
		User: unescape(user), Password: unescape(password),
		Hosts: strings.FieldsFunc(hosts, func(r rune) bool { return r == ',' }),
		Path:  unescape(strings.TrimPrefix(path, "/")),
	}
}

// ID returns the sink's name, else its URL without credentials or query. It
// is safe to log and to store.
func (s Spec) ID() string {
	if s.Name != "" {
		return s.Name
	}
	if _, hosts, path, ok := s.split(); ok {
		return s.Scheme() + "://" + hosts + path
	}
	return s.URL
}

// String returns the ID, so that printing a Spec shows no secret.
func (s Spec) String() string { return s.ID() }

func (s Spec) split() (credentials, hosts, path string, ok bool) {
	parts := urlParts.FindStringSubmatch(s.URL)
	if parts == nil || s.Scheme() == "file" || s.Scheme() == "tiles" {
		return "", "", "", false
	}
	return parts[1], parts[2], parts[3], true
}

func unescape(text string) string {
	if plain, err := url.PathUnescape(text); err == nil {
		return plain
	}
	return text
}
