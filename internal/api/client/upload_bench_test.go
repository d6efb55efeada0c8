package client

import (
	"bytes"
	"testing"

	"chela/internal/api"
)

func BenchmarkUpload(b *testing.B) {
	r := start(b)
	cfg := *r.App.Config()
	cfg.Gateway.MaxBodyBytes = 20 << 20
	r.App.Reconfigure(&cfg)
	r.putIdle(nil) // The next connection learns the new limit.
	content := make([]byte, 32<<20)
	for name, conn := range map[string]api.Conn{"in process": api.AsOwner(r.App.Operations...), "through a gateway": r.Client} {
		b.Run(name, func(b *testing.B) {
			b.SetBytes(int64(len(content)))
			for b.Loop() {
				_, err := api.Upload(b.Context(), conn, bytes.NewReader(content))
				r.Must(err)
			}
		})
	}
}
