//go:build linux

package main

import (
	"context"
	"errors"
	"net/http"
	"os"
	"path/filepath"
	"time"
)

// commitsPerTurn are Accept, Claim and Finish. Each is one fsync.
const commitsPerTurn = 3

// floor is the least that a turn could take on this machine, and chela's ratio to it.
type floor struct {
	Ms     samples `json:"ms"`
	Ratio  float64 `json:"ratio"`
	Target float64 `json:"target"`
	Met    bool    `json:"met"`
}

// timeFloor times the minimum work of a turn: its fsyncs, on the same disk as the installation, and one exchange
// with the model. Each fsync follows the cheapest possible write, which overwrites one existing page.
func timeFloor(ctx context.Context, s *installation, m *model, request []byte) (samples, error) {
	const pageBytes = 4096
	file, err := os.Create(filepath.Join(s.home, "floor"))
	if err != nil {
		return nil, err
	}
	defer file.Close()
	page := make([]byte, pageBytes)
	copy(page, request)
	once := func() (time.Duration, error) {
		began := time.Now()
		for i := range int64(commitsPerTurn) {
			_, err := file.WriteAt(page, i*pageBytes)
			if err := errors.Join(err, file.Sync()); err != nil {
				return 0, err
			}
		}
		_, err := exchange(ctx, s.client, http.MethodPost, m.url+"/chat/completions", request, http.Header{})
		return time.Since(began), err
	}
	if _, err := exactly(warmUpTurns).sample(once); err != nil {
		return nil, err
	}
	return exactly(timedTurns).sample(once)
}
