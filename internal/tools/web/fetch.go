package web

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"chela/internal/base/texts"
	"chela/internal/core/document/excerpt"
	"chela/internal/core/llm"
	"chela/internal/core/tool"
	"chela/internal/host/egress"
	"chela/internal/tools/guard"
	"chela/internal/tools/toolkit"
)

type fetchArguments struct {
	excerpt.Selection
	URL, ExtractMode string
	MaxChars, Offset int
}

func (r request) fetch(ctx context.Context, args fetchArguments, call tool.Call) (tool.Result, error) {
	cfg := r.run.Agent.Tools.Web.Fetch
	key := fmt.Sprintf("%q %v %q %q", r.run.Place.SessionKey, r.run.Input.From, args.URL, args.ExtractMode)
	ttl := time.Duration(cfg.CacheTTLMinutes) * time.Minute
	got, cached := r.pages.get(key)
	if !cached || args.Offset <= 0 && args.Selection == (excerpt.Selection{}) {
		var err error
		if got, err = r.open(ctx, args, call); err != nil {
			return tool.Result{}, explain(err)
		}
		if got.text = toolkit.ScopeOf(ctx).Secrets.Mask(got.text); got.document != nil { // masked before it is cut
			r.pages.put(key, got, ttl)
		}
	}
	if got.document != nil {
		result, err := r.readDocument(ctx, got, args, call)
		return got.marked(result), err
	}
	all, start := []rune(got.text), max(args.Offset, 0)
	if start >= len(all) {
		return tool.Errorf("The text has only %d characters; use a lower offset.", len(all)), nil
	}
	size := min(cfg.MaxChars, len(all)-start)
	if args.MaxChars > 0 {
		size = min(size, args.MaxChars)
	}
	for limits := toolkit.LimitsFor(r.run.Place, call).Minus(400, 6); size > 1 && !limits.Fits(string(all[start:start+size])); {
		size = size * 3 / 4
	}
	part := untrusted(string(all[start : start+size]))
	if end := start + size; end < len(all) {
		part += fmt.Sprintf("\n[Characters %d to %d of %d. For more, call again with offset=%[2]d.]", start, end, len(all))
		if !cached || start == 0 {
			r.pages.put(key, got, ttl)
		}
	}
	return got.marked(tool.Text(part)), nil
}

// marked returns a result that shows part of a page, with the page's mark and the addresses in that part.
func (got fetched) marked(result tool.Result) tool.Result {
	if !got.origin.Inside {
		result.Untrusted, result.Addresses = "a web page", got.origin.Gives(guard.Addresses(llm.JoinText(result.Content)))
	}
	return result
}

// open downloads a page as far as the guard allows.
func (r request) open(ctx context.Context, args fetchArguments, call tool.Call) (got fetched, err error) {
	address := strings.TrimSpace(args.URL)
	if !strings.Contains(address, "://") {
		address = "https://" + address
	}
	target, err := url.Parse(address)
	if err != nil || target.Host == "" {
		return got, errors.New("url must be a web address, such as https://example.com/page")
	} else if target.Scheme != "http" && target.Scheme != "https" {
		return got, errors.New("only http and https addresses can be fetched")
	}
	target.Fragment, target.RawFragment = "", "" // it is never sent
	settings := r.run.Agent.Tools.Web.Fetch.SSRFPolicy
	if !r.run.Input.From.Owner {
		settings.AllowPrivateNetwork, settings.AllowedHostnames = false, nil
	}
	visit, err := r.run.Guard.Web(settings).Open(ctx, call, target)
	for err == nil {
		if got, err = r.download(ctx, args, target, visit); err == nil {
			got.origin = visit.Opened(ctx)
			break
		}
		err = visit.Allow(ctx, call, err) // a redirect or a lookup may have led to a host that needs a grant
	}
	return got, err
}

func (r request) download(ctx context.Context, args fetchArguments, target *url.URL, visit *guard.Visit) (fetched, error) {
	cfg := r.run.Agent.Tools.Web.Fetch
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, target.String(), nil)
	if err != nil {
		return fetched{}, err
	}
	req.Header.Set("User-Agent", cfg.UserAgent)
	req.Header.Set("Accept", "text/markdown, text/html;q=0.9, */*;q=0.5")
	client := http.Client{Transport: r.transport(visit), Timeout: time.Duration(cfg.TimeoutSeconds) * time.Second}
	client.CheckRedirect = func(next *http.Request, via []*http.Request) error {
		if next.Header.Del("Referer"); len(via) > cfg.MaxRedirects {
			return fmt.Errorf("more than %d redirects (tools.web.fetch.maxRedirects)", cfg.MaxRedirects)
		}
		return nil
	}
	deadline := time.Now().Add(cmp.Or(client.Timeout, time.Hour)) // for the download and the conversion together
	resp, body, err := getWith(&client, req, r.readResponse)      //nolint:bodyclose // get closes it
	if err != nil {
		return fetched{}, err
	}
	head := "URL: " + texts.Line(resp.Request.URL.Redacted(), 500) + "\n"
	if isDocument(resp, body) {
		return fetched{text: head, document: body}, nil
	}
	cut := len(body) > cfg.MaxResponseBytes
	if cut {
		body = body[:cfg.MaxResponseBytes]
		head += fmt.Sprintf("Only the first %d bytes were read (tools.web.fetch.maxResponseBytes).\n", len(body))
	}
	text, err := extract(ctx, page{body, resp.Header.Get("Content-Type"), resp.Request.URL, cut}, deadline, cfg.Readability, args.ExtractMode == "text")
	return fetched{text: head + "\n" + cmp.Or(strings.TrimSpace(text), "(The page has no text. It may need JavaScript.)")}, err
}

// statusError is an HTTP error status. It leaves out the response's text, which would reach the model without the
// markers for untrusted content.
type statusError struct {
	code   int
	header http.Header
}

func (e statusError) Error() string {
	return fmt.Sprintf("the server answered %d %s", e.code, http.StatusText(e.code))
}

// get reads up to limit bytes of a successful response.
func get(client *http.Client, req *http.Request, limit int) (*http.Response, []byte, error) {
	return getWith(client, req, func(resp *http.Response) ([]byte, error) { return io.ReadAll(io.LimitReader(resp.Body, int64(limit))) })
}

// getWith is get for a caller that decides from the response how much to read.
func getWith(client *http.Client, req *http.Request, read func(*http.Response) ([]byte, error)) (*http.Response, []byte, error) {
	resp, err := client.Do(req)
	var body []byte
	if err == nil {
		defer resp.Body.Close()
		if resp.StatusCode/100 != 2 {
			return resp, nil, statusError{resp.StatusCode, resp.Header}
		}
		body, err = read(resp)
	}
	if errors.Is(err, context.DeadlineExceeded) {
		return resp, nil, fmt.Errorf("no whole answer came within %v", client.Timeout)
	} else if blocked, ok := errors.AsType[*egress.BlockedError](err); ok {
		err = blocked
	} else if failed, ok := errors.AsType[*url.Error](err); ok {
		err = errors.New(texts.Line(failed.Err.Error(), 200))
	}
	return resp, body, err
}
