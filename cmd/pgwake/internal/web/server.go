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
	"golang.org/x/sync/semaphore"

	"github.com/pgwake/pgwake/detect"
	"github.com/pgwake/pgwake/status"
)

//go:embed page
var pageFiles embed.FS

// Server serves the page, the metrics and the health checks.
type Server struct {
	// Address is host:port.
	Address string
	// Hosts are the names under which it answers, beyond localhost, IP addresses
	// and the host in Address.
	Hosts []string
	// Tail switches on row data. Token guards it, and is needed off loopback.
	Tail  bool
	Token string
	// Reword is applied to the library's messages before they are shown.
	Reword func(string) string

	listener net.Listener
}

// Check refuses to show row data to a network without a token.
func (s *Server) Check() error {
	host, _, _ := net.SplitHostPort(s.Address)
	switch {
	case s.Tail && s.Address == "":
		return errors.New("--tail is part of the status page; add --listen 9187")
	case s.Tail && s.Token == "" && host != "localhost" && !net.ParseIP(host).IsLoopback():
		return errors.New("--tail shows row data, so off loopback it needs a token: set PGWAKE_TAIL_TOKEN, or listen on a bare port")
	}
	return nil
}

// Listen binds the address, so that a bad one is known before capture starts.
func (s *Server) Listen() (err error) {
	if err := s.Check(); err != nil {
		return err
	}
	if s.listener, err = net.Listen("tcp", s.Address); err != nil {
		return fmt.Errorf("%w; choose another --listen", err)
	}
	host, _, _ := net.SplitHostPort(s.Address)
	s.Hosts = append(s.Hosts, "localhost", host)
	return nil
}

// URL returns the address of the page.
func (s *Server) URL() string { return "http://" + s.listener.Addr().String() + "/" }

// Serve answers requests until ctx ends. feed is used only with Tail.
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
	registry.MustRegister(monitor, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	page, _ := fs.Sub(pageFiles, "page") // the name is valid

	mux := http.NewServeMux()
	mux.Handle("GET /", http.FileServerFS(page))
	mux.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		if reasons := monitor.Report().Unready(); len(reasons) > 0 {
			http.Error(w, s.Reword(strings.Join(reasons, "\n")), http.StatusServiceUnavailable)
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
		fmt.Fprintln(w, s.Reword(string(document)))
	})
	if s.Tail {
		viewers := semaphore.NewWeighted(maxViewers)
		mux.HandleFunc("GET /tail", func(w http.ResponseWriter, r *http.Request) { s.tail(w, r, feed, viewers) })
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
	return view{report, m.modes, slices.Clone(m.history), s.Tail}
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
	return slices.ContainsFunc(s.Hosts, func(known string) bool { return strings.EqualFold(known, host) })
}

// isRemoteCheck lets scrapers and load balancers use whatever name their
// network gives this machine.
func isRemoteCheck(r *http.Request) bool {
	local, ok := r.Context().Value(http.LocalAddrContextKey).(*net.TCPAddr)
	return ok && !local.IP.IsLoopback() && slices.Contains([]string{"/metrics", "/healthz", "/readyz"}, r.URL.Path)
}
