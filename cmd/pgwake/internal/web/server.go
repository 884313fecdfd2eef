package web

import (
	"context"
	"embed"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/pgwake/pgwake/detect"
	"github.com/pgwake/pgwake/status"
)

//go:embed page
var pageFiles embed.FS

// Options configure a Server.
type Options struct {
	// Address is host:port.
	Address string
	// Hosts are the names under which it answers, beyond localhost, IP addresses
	// and the host in Address.
	Hosts []string
	// Tail switches on row data. Token guards it, and is needed off loopback.
	Tail  bool
	Token string
	// Reword, if set, is applied to the library's messages before they are shown.
	Reword func(string) string
}

// Server serves the page, the metrics and the health checks.
type Server struct {
	options  Options
	listener net.Listener
}

// Check refuses options that would show row data to a network without a token.
func (o Options) Check() error {
	host, _, _ := net.SplitHostPort(o.Address)
	switch {
	case o.Tail && o.Address == "":
		return errors.New("--tail is part of the status page; add --listen 9187")
	case o.Tail && o.Token == "" && host != "localhost" && !net.ParseIP(host).IsLoopback():
		return errors.New("--tail shows row data, so off loopback it needs a token: set PGWAKE_TAIL_TOKEN, or listen on a bare port")
	}
	return nil
}

// Listen binds the address, so that a bad one is known before capture starts.
func Listen(options Options) (*Server, error) {
	if err := options.Check(); err != nil {
		return nil, err
	}
	listener, err := net.Listen("tcp", options.Address)
	if err != nil {
		return nil, fmt.Errorf("%w; choose another --listen", err)
	}
	if options.Reword == nil {
		options.Reword = func(text string) string { return text }
	}
	host, _, _ := net.SplitHostPort(options.Address)
	options.Hosts = append([]string{"localhost", host}, options.Hosts...)
	return &Server{options, listener}, nil
}

// URL returns the address of the page.
func (s *Server) URL() string { return "http://" + s.listener.Addr().String() + "/" }

// Serve answers requests until ctx ends. feed is used only with Options.Tail.
func (s *Server) Serve(ctx context.Context, monitor *Monitor, feed Feed) error {
	server := &http.Server{
		Handler:           s.guard(s.routes(monitor, feed)),
		ReadHeaderTimeout: 10 * time.Second,
		IdleTimeout:       2 * time.Minute,
		BaseContext:       func(net.Listener) context.Context { return ctx },
	}
	stop := context.AfterFunc(ctx, func() { _ = server.Close() })
	defer stop()
	if err := server.Serve(s.listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

func (s *Server) routes(monitor *Monitor, feed Feed) http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collector{monitor}, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	page, _ := fs.Sub(pageFiles, "page") // the name is valid

	mux := http.NewServeMux()
	mux.Handle("GET /", http.FileServerFS(page))
	mux.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		if reasons := monitor.Report().Unready(); len(reasons) > 0 {
			http.Error(w, s.options.Reword(strings.Join(reasons, "\n")), http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, "ready")
	})
	mux.HandleFunc("GET /status.json", func(w http.ResponseWriter, _ *http.Request) {
		document, err := json.Marshal(s.view(monitor))
		if err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintln(w, s.options.Reword(string(document)))
	})
	if s.options.Tail {
		mux.Handle("GET /tail", &tail{feed: feed, token: s.options.Token, viewers: make(chan struct{}, maxViewers)})
	}
	return mux
}

// view is all that the page shows, but for the tail.
type view struct {
	*status.Report
	Modes   []detect.ModeReport `json:"modes"`
	History []sample            `json:"history"`
	Tail    bool                `json:"tail"`
}

func (s *Server) view(m *Monitor) view {
	report := m.Report()
	m.mu.Lock()
	defer m.mu.Unlock()
	return view{report, m.modes, slices.Clone(m.history), s.options.Tail}
}

func (s *Server) guard(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		header := w.Header()
		header.Set("Content-Security-Policy", "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'")
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("Cross-Origin-Resource-Policy", "same-origin")
		header.Set("Cache-Control", "no-store")
		if !s.knowsHost(r.Host) && !isRemoteCheck(r) {
			http.Error(w, "pgwake does not answer under this host name; add it with --allow-host", http.StatusMisdirectedRequest)
			return
		}
		next.ServeHTTP(w, r)
	})
}

// knowsHost defeats DNS rebinding, in which a foreign site points its own name
// at this server to read it through a visitor's browser.
func (s *Server) knowsHost(host string) bool {
	if name, _, err := net.SplitHostPort(host); err == nil {
		host = name
	}
	if _, err := netip.ParseAddr(strings.Trim(host, "[]")); err == nil {
		return true
	}
	return slices.ContainsFunc(s.options.Hosts, func(known string) bool { return strings.EqualFold(known, host) })
}

// isRemoteCheck lets scrapers and load balancers use whatever name their
// network gives this machine.
func isRemoteCheck(r *http.Request) bool {
	local, ok := r.Context().Value(http.LocalAddrContextKey).(*net.TCPAddr)
	return ok && !local.IP.IsLoopback() && slices.Contains([]string{"/metrics", "/healthz", "/readyz"}, r.URL.Path)
}
