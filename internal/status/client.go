package status

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"time"
)

const (
	callTimeout  = 30 * time.Second
	largestReply = 16 << 20
)

// Client reads a controller's API, from whichever replica.
type Client struct {
	HTTP *http.Client
	URL  string // with no slash at its end
}

// Report is the overview and the first page of each list.
type Report struct {
	Overview  Overview      `json:"overview"`
	Tenants   Page[Tenant]  `json:"tenants"`
	Waiting   Page[Job]     `json:"waiting"`
	Unmatched Page[Job]     `json:"unmatched"`
	InFlight  Page[Job]     `json:"inFlight"`
	WarmPods  Page[WarmPod] `json:"warmPods"`
	Failures  Page[Job]     `json:"failures"`
}

// Overview reads only that.
func (c Client) Overview(ctx context.Context) (o Overview, err error) {
	err = get(ctx, c, "overview", &o)
	return o, err
}

// Report reads all of one.
func (c Client) Report(ctx context.Context, q Query) (r Report, err error) {
	query := "?" + url.Values{"filter": {q.Filter}, "limit": {strconv.Itoa(q.Limit)}}.Encode()
	for _, read := range []func() error{
		func() error { return get(ctx, c, "overview", &r.Overview) },
		func() error { return get(ctx, c, "tenants"+query, &r.Tenants) },
		func() error { return get(ctx, c, "waiting"+query, &r.Waiting) },
		func() error {
			if r.Overview.Unmatched == 0 {
				return nil
			}
			return get(ctx, c, "unmatched"+query, &r.Unmatched)
		},
		func() error { return get(ctx, c, "in-flight"+query, &r.InFlight) },
		func() error { return get(ctx, c, "warm-pods"+query, &r.WarmPods) },
		func() error { return get(ctx, c, "failures"+query, &r.Failures) },
	} {
		if err := read(); err != nil {
			return r, err
		}
	}
	return r, nil
}

// Story reads one job's, by its UUID or the start of that.
func (c Client) Story(ctx context.Context, uuid string) (story Story, err error) {
	err = get(ctx, c, "jobs/"+url.PathEscape(uuid), &story)
	return story, err
}

// Build reads the jobs of a build.
func (c Client) Build(ctx context.Context, build Ref) (jobs Page[Job], err error) {
	err = get(ctx, c, fmt.Sprintf("builds/%s/%d?limit=%d", url.PathEscape(build.Pipeline), build.Build, mostLimit), &jobs)
	return jobs, err
}

func get[T any](ctx context.Context, c Client, path string, into *T) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, c.URL+"/api/v1/"+path, nil)
	if err != nil {
		return err
	}
	response, err := c.HTTP.Do(request)
	if failure, ok := errors.AsType[*url.Error](err); ok {
		err = failure.Err // without the long URL of the API server's proxy
	}
	if err != nil {
		return fmt.Errorf("reaching the controller: %w", err)
	}
	defer func() { _ = response.Body.Close() }()
	body := json.NewDecoder(io.LimitReader(response.Body, largestReply))
	if response.StatusCode == http.StatusOK {
		return body.Decode(into)
	}
	var why struct{ Error, Message string } // ours, or the API server's
	_ = body.Decode(&why)
	if why.Error != "" {
		return errors.New(why.Error)
	}
	return fmt.Errorf("reaching the controller: %s %s", response.Status, why.Message)
}
