package protocol

import (
	"encoding/json"
	"net/http"
	"time"
)

// WriteTimeout is how long an HTTP client may take no bytes before it counts as gone.
const WriteTimeout = 2 * time.Minute

// WriteJSON answers an HTTP request.
func WriteJSON(w http.ResponseWriter, status int, body any) {
	_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(WriteTimeout)) // not every writer has one
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Cache-Control", "no-store")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // the client has gone
}
