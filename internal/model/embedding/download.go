package embedding

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"chela/internal/base/proxy"
)

// Download installs the offer with a name from Hugging Face's hub, or from the mirror that HF_ENDPOINT names. It
// follows the proxy variables, and fetches only what an earlier download has not. progress may be nil.
func Download(ctx context.Context, getenv func(string) string, state, name string, progress func(have, total int64)) (Model, error) {
	offer, err := FindOffer(name)
	if err != nil {
		return Model{}, err
	}
	h, err := newHub(getenv)
	if err != nil {
		return Model{}, err
	}
	h.progress = progress
	return h.download(ctx, state, offer)
}

// hub is the server that models are downloaded from.
type hub struct {
	address  *url.URL
	client   *http.Client
	stall    time.Duration // how long the server may send nothing
	progress func(have, total int64)
}

func newHub(getenv func(string) string) (*hub, error) {
	address, err := url.Parse(cmp.Or(strings.TrimSpace(getenv("HF_ENDPOINT")), "https://huggingface.co"))
	if err != nil || address.Host == "" || address.Scheme != "http" && address.Scheme != "https" {
		return nil, errors.New("HF_ENDPOINT is not an http or https URL")
	}
	return &hub{address: address, stall: time.Minute, client: &http.Client{Transport: &http.Transport{Proxy: proxy.From(getenv)}}}, nil
}

func (h *hub) download(ctx context.Context, state string, o Offer) (Model, error) {
	defer h.client.CloseIdleConnections()
	before, total := map[File]int64{}, int64(0)
	for _, f := range o.Files {
		before[f], total = total, total+f.Size
	}
	return install(ctx, state, o.Name(), o.Files, func(f File, to *os.File) error {
		err := h.fetch(ctx, h.address.JoinPath(o.Repository, "resolve", o.Revision, f.Name).String(), f.Size, to, func(have int64) {
			if h.progress != nil {
				h.progress(before[f]+have, total)
			}
		})
		if err != nil {
			return fmt.Errorf("%s could not be downloaded from %s: %w", f.Name, h.address.Host, err)
		}
		return nil
	})
}

func (h *hub) fetch(ctx context.Context, address string, size int64, to *os.File, progress func(have int64)) error {
	have, err := to.Seek(0, io.SeekEnd)
	if err != nil || have >= size {
		return err
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	stalled := time.AfterFunc(h.stall, func() { cancel(fmt.Errorf("nothing came for %v", h.stall)) })
	defer stalled.Stop()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return err
	}
	if have > 0 {
		request.Header.Set("Range", fmt.Sprintf("bytes=%d-", have))
	}
	response, err := h.client.Do(request)
	if err != nil {
		return cmp.Or(context.Cause(ctx), errors.Unwrap(err), err) // without the URL, which may be signed
	}
	defer response.Body.Close()
	switch response.StatusCode {
	case http.StatusPartialContent:
	case http.StatusOK:
		have, err = 0, os.Truncate(to.Name(), 0)
	default:
		err = fmt.Errorf("HTTP %d", response.StatusCode)
	}
	for err == nil && have < size {
		var n int64
		n, err = io.CopyN(to, response.Body, min(size-have, 64<<10))
		have += n
		stalled.Reset(h.stall)
		progress(have)
	}
	if errors.Is(err, io.EOF) { // the answer was whole but too short, so the checksum will refuse it
		return nil
	} else if err != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	return nil
}
