package status

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"path"
	"time"

	"github.com/slipway-ci/slipway/internal/status"
)

// serve brings the page to this machine until ctx ends.
func serve(ctx context.Context, opts Options, out io.Writer) error {
	if _, err := opts.find(ctx); err != nil {
		return err
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", fmt.Sprintf("127.0.0.1:%d", opts.ServePort))
	if err != nil {
		return fmt.Errorf("--serve: %w", err)
	}
	server := &http.Server{Handler: http.HandlerFunc(opts.relay), ReadHeaderTimeout: 10 * time.Second}
	context.AfterFunc(ctx, func() { _ = server.Close() })
	fmt.Fprintf(out, "The status page is at http://%s/\n", listener.Addr())
	if err := server.Serve(listener); ctx.Err() == nil {
		return err
	}
	return nil
}

// relay carries the user's credentials, so it takes only reads, made by this machine's own name, and under the controller's path.
func (o Options) relay(w http.ResponseWriter, r *http.Request) {
	if host, _, _ := net.SplitHostPort(r.Host); r.Method != http.MethodGet || (host != "127.0.0.1" && host != "localhost") {
		status.Refuse(w, http.StatusForbidden, "Only GET is served, and only at localhost.")
		return
	}
	client, err := o.find(r.Context())
	if err != nil {
		status.Refuse(w, http.StatusBadGateway, err.Error())
		return
	}
	base, err := url.Parse(client.URL)
	if err != nil {
		status.Refuse(w, http.StatusBadGateway, err.Error())
		return
	}
	refuse := func(w http.ResponseWriter, _ *http.Request, err error) {
		status.Refuse(w, http.StatusBadGateway, err.Error())
	}
	(&httputil.ReverseProxy{Transport: client.HTTP.Transport, ErrorHandler: refuse, Rewrite: func(p *httputil.ProxyRequest) {
		// A browser sends the cookies of everything else that runs on localhost.
		p.Out.Header = http.Header{}
		p.Out.URL.Path, p.Out.URL.RawPath = path.Clean("/"+p.In.URL.Path), ""
		p.SetURL(base)
	}}).ServeHTTP(w, r)
}
