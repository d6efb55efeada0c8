package chrome

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"io"
	"sync"

	"github.com/tidwall/gjson"
)

const (
	maxMessage = 96 << 20
	maxQueued  = 4096 // a browser that leaves this many commands unread is stuck
)

var (
	// ErrEnded says that the browser's process is gone.
	ErrEnded = errors.New("the browser has crashed or was closed, and its tabs are gone; open the page again")

	errDetached = errors.New("the tab or frame was closed")
	errTooLarge = errors.New("the page is too large to read")
)

// protocolError is the browser's refusal of a command.
type protocolError string

func (e protocolError) Error() string { return string(e) }

type object = map[string]any

// conn speaks the DevTools protocol over a pipe: JSON messages, each ended by a zero byte. A message names the session
// of one tab or frame, or none for the browser itself.
type conn struct {
	queue chan []byte
	ended chan struct{}
	end   func()
	loops sync.WaitGroup

	mu      sync.Mutex
	lastID  int64
	waiting map[int64]waiter
}

type waiter struct {
	session string
	answer  chan answer
}

type answer struct {
	result gjson.Result
	err    error
}

func newConn() *conn {
	c := &conn{queue: make(chan []byte, maxQueued), ended: make(chan struct{}), waiting: map[int64]waiter{}}
	c.end = sync.OnceFunc(func() { close(c.ended) })
	return c
}

// serve carries messages until the pipe closes. onEvent gets events in order, and must not wait for an answer.
func (c *conn) serve(pipe io.ReadWriter, onEvent func(session, method string, params gjson.Result)) {
	c.loops.Go(func() {
		defer c.end()
		for {
			select {
			case message := <-c.queue:
				if _, err := pipe.Write(message); err != nil {
					return
				}
			case <-c.ended:
				return
			}
		}
	})
	c.loops.Go(func() {
		defer c.end()
		for from := bufio.NewReaderSize(pipe, 64<<10); ; {
			data, whole, err := readMessage(from, maxMessage)
			if err != nil {
				return
			}
			message := gjson.ParseBytes(data)
			if id := message.Get("id"); id.Exists() {
				c.deliver(id.Int(), message, whole)
			} else if whole {
				onEvent(message.Get("sessionId").Str, message.Get("method").Str, message.Get("params"))
			}
		}
	})
}

// readMessage returns the next message, or its first bytes if it is longer than limit.
func readMessage(from *bufio.Reader, limit int) (data []byte, whole bool, err error) {
	for size := 0; ; {
		piece, err := from.ReadSlice(0)
		if size += len(piece); size <= limit || data == nil {
			data = append(data, piece...)
		}
		if err == nil {
			return data[:len(data)-1], size <= limit, nil
		} else if !errors.Is(err, bufio.ErrBufferFull) {
			return nil, false, err
		}
	}
}

func (c *conn) deliver(id int64, message gjson.Result, whole bool) {
	a := answer{result: message.Get("result")}
	if !whole {
		a = answer{err: errTooLarge}
	} else if !a.result.Exists() {
		a.err = protocolError(message.Get("error.message").Str)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if w, ok := c.waiting[id]; ok {
		delete(c.waiting, id)
		w.answer <- a
	}
}

// abandon fails the calls to a session that has ended, which the browser will never answer.
func (c *conn) abandon(session string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for id, w := range c.waiting {
		if w.session == session {
			delete(c.waiting, id)
			w.answer <- answer{err: errDetached}
		}
	}
}

// send queues a command and does not wait for its answer.
func (c *conn) send(session, method string, params object) { c.enqueue(session, method, params, nil) }

func (c *conn) enqueue(session, method string, params object, to chan answer) int64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.lastID++
	message, _ := json.Marshal(struct { // the parameters are strings, finite numbers and lists of them
		ID      int64  `json:"id"`
		Session string `json:"sessionId,omitempty"`
		Method  string `json:"method"`
		Params  object `json:"params,omitempty"`
	}{c.lastID, session, method, params})
	if to != nil {
		c.waiting[c.lastID] = waiter{session, to}
	}
	select {
	case c.queue <- append(message, 0):
	default:
		c.end()
	}
	return c.lastID
}

// call sends a command and waits for its answer, for the browser's end, or for ctx.
func (c *conn) call(ctx context.Context, session, method string, params object) (gjson.Result, error) {
	if ctx.Err() != nil {
		return gjson.Result{}, context.Cause(ctx)
	}
	answered := make(chan answer, 1)
	id := c.enqueue(session, method, params, answered)
	defer func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		delete(c.waiting, id)
	}()
	select {
	case a := <-answered:
		return a.result, a.err
	case <-c.ended:
		return gjson.Result{}, ErrEnded
	case <-ctx.Done():
		return gjson.Result{}, context.Cause(ctx)
	}
}

// IsGone reports whether an error says that what a command was meant for no longer exists, as after a navigation.
func IsGone(err error) bool { return errors.As(err, new(protocolError)) || errors.Is(err, errDetached) }
