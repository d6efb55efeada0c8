package chrome

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/tidwall/gjson"
)

const (
	quietTime = 150 * time.Millisecond // a page that does nothing for this long has settled
	busyLimit = 3 * time.Second        // a readable page that keeps loading things is not waited for any longer
	// maxPictureHeight bounds a screenshot of a whole page, in pixels.
	maxPictureHeight = 8000
)

// Tab is one page.
type Tab struct {
	ID        string // such as "t1"
	Partition Partition

	browser         *Browser
	group           *Group
	target, session string // target is also the id of the main frame
	frames          map[string]bool
	closed          bool
	// capturing is held while a picture is taken, since one of a part or of a whole page resizes the view meanwhile.
	capturing sync.Mutex

	url              string
	navigating       string // the request for a document that has not arrived yet
	loading, parsing bool
	response, next   Response             // of the document that is shown, and of the one that is on its way
	requests         map[string]time.Time // when each unfinished request began
	lastActivity     time.Time
	expectUntil      time.Time
	mayLoad          func(address string) bool
	refused          string

	refs     map[node]string
	shown    []string // the lines of the last snapshot of this document
	dialog   *Dialog
	planned  *plannedAnswer
	chooser  *node // the file input that last asked for a file
	choosing bool
	console  []string
}

// Response is how the request for a document went.
type Response struct {
	Status    int
	MediaType string
	Failure   string // the browser's name for the error, if there was no response
}

// IsPage reports whether the document is a web page, as opposed to a file that the browser displays.
func (r Response) IsPage() bool { return strings.Contains(r.MediaType, "html") }

// State is what is known of a tab without asking its page.
type State struct {
	URL string
	Response
	// Waiting says that the next document has not arrived. The page answers nothing until it has.
	Waiting bool
	Loading bool
	// Refused is an address that the filter of the last Navigate refused.
	Refused string
}

// ErrRedirect says that a navigation led to an address that its filter refused. The group's notes name the address.
var ErrRedirect = errors.New("the page leads on to an address that is not allowed")

func (t *Tab) lock() (unlock func()) {
	t.browser.mu.Lock()
	return t.browser.mu.Unlock
}

func (t *Tab) call(ctx context.Context, method string, params object) (gjson.Result, error) {
	return t.browser.conn.call(ctx, t.session, method, params)
}

// sessions lists the tab's sessions. The caller holds the lock.
func (t *Tab) sessions() (all []string) {
	for session, owner := range t.browser.sessions {
		if owner == t {
			all = append(all, session)
		}
	}
	return all
}

// State returns the tab's state.
func (t *Tab) State() State {
	defer t.lock()()
	return State{URL: t.url, Response: t.response, Waiting: t.navigating != "", Loading: t.loading, Refused: t.refused}
}

// Title returns the page's title. The browser answers for it, so this works on a page that hangs.
func (t *Tab) Title(ctx context.Context) string {
	info, _ := t.browser.conn.call(ctx, "", "Target.getTargetInfo", object{"targetId": t.target}) // a closed tab has no title
	return info.Get("targetInfo.title").Str
}

// Console returns the latest messages and errors of the page's scripts.
func (t *Tab) Console() []string {
	defer t.lock()()
	return slices.Clone(t.console)
}

// Navigate loads an address and waits up to limit for the page to settle. Until StopFiltering, mayLoad is asked
// about each document that the tab requests. It must be quick, and must not use the tab.
func (t *Tab) Navigate(ctx context.Context, address string, limit time.Duration, mayLoad func(string) bool) error {
	start := time.Now()
	unlock := t.lock()
	t.mayLoad, t.refused = mayLoad, ""
	unlock()
	t.browser.conn.send(t.session, "Fetch.enable", object{"patterns": []object{{"resourceType": "Document"}}})

	slow := fmt.Errorf("the site did not answer within %v; try again later, or give a larger timeoutMs", limit)
	limited, cancel := context.WithTimeoutCause(ctx, limit, slow)
	defer cancel()
	_, err := t.call(limited, "Page.navigate", object{"url": address})
	if err == nil {
		err = t.Settle(ctx, start, limit)
	} else if !errors.Is(err, ErrDialog) {
		t.browser.conn.send(t.session, "Page.stopLoading", nil)
	}
	defer t.lock()()
	if t.refused != "" {
		return ErrRedirect
	}
	return err
}

// StopFiltering ends the filter of the last Navigate.
func (t *Tab) StopFiltering() {
	defer t.lock()()
	t.mayLoad = nil
}

// Back goes to the tab's previous page.
func (t *Tab) Back(ctx context.Context) error {
	history, err := t.call(ctx, "Page.getNavigationHistory", nil)
	if err != nil {
		return err
	}
	entry := history.Get(fmt.Sprint("entries.", history.Get("currentIndex").Int()-1))
	if !entry.Exists() || entry.Get("url").Str == "about:blank" {
		return errors.New("this tab has no earlier page")
	}
	unlock := t.lock()
	t.expectUntil = time.Now().Add(announcementLimit)
	unlock()
	_, err = t.call(ctx, "Page.navigateToHistoryEntry", object{"entryId": entry.Get("id").Int()})
	return err
}

// Settle waits until the page has finished what an action at the time start set off, or until limit has passed since.
func (t *Tab) Settle(ctx context.Context, start time.Time, limit time.Duration) error {
	called, readable := time.Now(), time.Now()
	return t.browser.until(ctx, func() bool {
		now := time.Now()
		if t.navigating != "" || t.parsing {
			readable = now
		}
		busy := t.loading || t.parsing || t.navigating != "" || now.Before(t.expectUntil) ||
			now.Sub(t.lastActivity) < quietTime || now.Sub(called) < quietTime
		for _, began := range t.requests {
			busy = busy || began.After(start)
		}
		return !busy || t.closed || now.Sub(readable) > busyLimit || now.Sub(start) > limit
	})
}

// Close closes the tab, even if its page hangs or objects.
func (t *Tab) Close(ctx context.Context) error {
	if _, err := t.browser.conn.call(ctx, "", "Target.closeTarget", object{"targetId": t.target}); err != nil {
		return err
	}
	return t.browser.until(ctx, func() bool { return t.closed })
}

// SaveCookies has the browser write its cookies to disk now, which it otherwise does only twice a minute. The protocol
// has no command for that, but deleting cookies does it, even if there are none to delete.
func (t *Tab) SaveCookies(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	_, _ = t.call(ctx, "Storage.clearDataForOrigin", object{"origin": nowhere, "storageTypes": "cookies"}) // the browser saves them later anyway
}

// Resize sets the size of the page's viewport.
func (t *Tab) Resize(ctx context.Context, width, height int) error {
	_, err := t.call(ctx, "Emulation.setDeviceMetricsOverride", object{"width": width, "height": height, "deviceScaleFactor": 1, "mobile": false})
	return err
}

// Screenshot returns a picture in the format "png" or "jpeg": of the viewport, of the whole page, or of an element.
func (t *Tab) Screenshot(ctx context.Context, format string, fullPage bool, of *Element) ([]byte, error) {
	var area box
	var err error
	if of != nil {
		if area, err = of.boxInTab(ctx); err != nil {
			return nil, err
		}
	}
	t.capturing.Lock()
	defer t.capturing.Unlock()
	t.browser.conn.send(t.session, "Page.bringToFront", nil)
	metrics, err := t.call(ctx, "Page.getLayoutMetrics", nil)
	if err != nil {
		return nil, err
	}
	params := object{"format": format}
	if of != nil {
		area.x, area.y = area.x+metrics.Get("cssVisualViewport.pageX").Num, area.y+metrics.Get("cssVisualViewport.pageY").Num
	} else if fullPage {
		area = box{width: metrics.Get("cssContentSize.width").Num, height: metrics.Get("cssContentSize.height").Num}
	}
	if area.width > 0 {
		if area.height > maxPictureHeight {
			t.group.Note("The picture has only the first %d pixels of the height.", maxPictureHeight)
		}
		params["captureBeyondViewport"] = fullPage || area.height > metrics.Get("cssVisualViewport.clientHeight").Num
		params["clip"] = object{"x": area.x, "y": area.y, "width": min(area.width, maxPictureHeight), "height": min(area.height, maxPictureHeight), "scale": 1}
	}
	return decodeData(t.call(ctx, "Page.captureScreenshot", params))
}

// Preview returns a JPEG of what the tab shows, and changes nothing in it. It may be called during an action.
func (t *Tab) Preview(ctx context.Context) ([]byte, error) {
	if d := t.group.Dialog(); d != nil && d.Tab == t {
		return nil, fmt.Errorf("the page waits for an answer to %q", d.Message)
	} else if t.State().Waiting {
		return nil, errors.New("the tab is waiting for its site")
	} else if !t.capturing.TryLock() {
		return nil, errors.New("another picture is being taken")
	}
	defer t.capturing.Unlock()
	return decodeData(t.call(ctx, "Page.captureScreenshot", object{"format": "jpeg", "quality": 70}))
}

// PDF prints the page.
func (t *Tab) PDF(ctx context.Context) ([]byte, error) {
	return decodeData(t.call(ctx, "Page.printToPDF", object{"printBackground": true}))
}

func decodeData(result gjson.Result, err error) ([]byte, error) {
	if err != nil {
		return nil, err
	}
	return base64.StdEncoding.DecodeString(result.Get("data").Str)
}
