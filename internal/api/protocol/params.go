package protocol

import (
	"time"

	"chela/internal/core/event"
)

// TurnEvent is the payload of the event "chela.event", which only the caller of chela.turn gets.
type TurnEvent struct {
	Request string      `json:"request"`
	Event   event.Event `json:"event"`
}

// EntriesPage answers chela.entries with as many entries as fit a frame of moderate size.
type EntriesPage[E any] struct {
	Entries []E   `json:"entries"`
	Next    int64 `json:"next,omitempty"` // This is the next position to ask for, if there may be more.
}

// ImportPart holds the parameters of chela.import: the next piece of the JSON of an api.ImportRequest. All pieces must
// come on one connection, and nothing is stored until the last one.
type ImportPart struct {
	Data []byte `json:"data"`
	Last bool   `json:"last,omitempty"`
}

// LogsTail holds the parameters of logs.tail.
type LogsTail struct {
	Cursor *int64 `json:"cursor,omitempty"`
	Limit  int    `json:"limit,omitempty"`
}

// Shutdown asks the gateway to drain and stop.
type Shutdown struct {
	Restart bool `json:"restart"` // The gateway then starts again, in the same process.
}

// Gateway is the state of the server itself, found under "gateway" in health and status.
type Gateway struct {
	Version  string `json:"version"`
	PID      int    `json:"pid"`
	Address  string `json:"address"`
	Auth     string `json:"auth"`
	UptimeMs int64  `json:"uptimeMs"`
	Clients  int    `json:"clients"`
	Draining bool   `json:"draining"`
	Config   Config `json:"config"`
	Reach
}

// Config says whether the config in force matches the file.
type Config struct {
	Path     string    `json:"path"`
	LoadedAt time.Time `json:"loadedAt"`
	// Problem says why the file, as it is now, is not in force.
	Problem string `json:"problem,omitempty"`
	// NeedsRestart lists the keys whose new values apply only from the next start.
	NeedsRestart []string `json:"needsRestart,omitempty"`
}
