package protocol

import (
	"encoding/json"
	"net/http"
	"time"
)

// WriteTimeout is how long an HTTP client may read nothing before it is treated as disconnected.
const WriteTimeout = 2 * time.Minute

// WriteJSON answers an HTTP request.
func WriteJSON(w http.ResponseWriter, status int, body any) {
	_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(WriteTimeout)) // Not every writer supports deadlines.
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Cache-Control", "no-store")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // This fails only if the client has disconnected.
}
