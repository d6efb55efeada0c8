package chrome

import (
	"context"
	"errors"
	"time"

	"github.com/tidwall/gjson"
)

// frameLimit is how long a cross-site frame may take to answer, so that one that hangs does not hide the whole page.
const frameLimit = 5 * time.Second

var errFrameStuck = errors.New("the frame does not answer")

// frame is one document of a tab. A frame from another site runs in another process, and has a session of its own.
type frame struct {
	id, parent string
	session    string
	document   string // changes when the frame navigates
	url        string
}

// node is an element of one document. The browser's ids for elements are unique only within a process.
type node struct {
	frame, document string
	id              int64
}

// listFrames returns the frames that answer, by their ids.
func (t *Tab) listFrames(ctx context.Context) (map[string]frame, error) {
	frames := map[string]frame{}
	var add func(session string, tree gjson.Result)
	add = func(session string, tree gjson.Result) {
		f := tree.Get("frame")
		frames[f.Get("id").Str] = frame{f.Get("id").Str, f.Get("parentId").Str, session, f.Get("loaderId").Str, f.Get("url").Str}
		for _, child := range tree.Get("childFrames").Array() {
			add(session, child)
		}
	}
	main, err := t.call(ctx, "Page.getFrameTree", nil)
	if err != nil {
		return nil, err
	}
	add(t.session, main.Get("frameTree"))

	unlock := t.lock()
	sessions := t.sessions()
	unlock()
	limited, cancel := context.WithTimeoutCause(ctx, frameLimit, errFrameStuck)
	defer cancel()
	trees := make([]chan gjson.Result, len(sessions))
	for i, session := range sessions {
		trees[i] = make(chan gjson.Result, 1)
		go func() {
			defer close(trees[i])
			if session != t.session {
				tree, _ := t.browser.conn.call(limited, session, "Page.getFrameTree", nil) // a frame that fails is left out
				trees[i] <- tree
			}
		}()
	}
	for i, session := range sessions {
		if tree := <-trees[i]; tree.Exists() {
			add(session, tree.Get("frameTree"))
		}
	}
	return frames, context.Cause(ctx)
}
