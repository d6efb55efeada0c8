package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"chela/internal/app"
	"chela/internal/config"
	"chela/internal/store"
)

// connectToExisting is connect for the commands that look at what is stored. Where nothing is, it
// makes no state folder, so that a mistyped CHELA_STATE_DIR or a `sudo` leaves nothing behind.
func (sys *System) connectToExisting(ctx context.Context, to target) (app.Service, error) {
	return sys.connectOr(ctx, to, func(cfg *config.Config) (app.Service, error) {
		path := filepath.Join(cfg.Paths.State, store.FileName)
		if _, err := os.Stat(path); errors.Is(err, os.ErrNotExist) {
			return blank{path: path}, nil
		}
		return sys.openLocal(cfg)
	})
}

// blank answers for a database that does not exist. The methods that it lacks need a session, which
// Find never yields.
type blank struct {
	app.Service
	path string
}

func (b blank) Find(_ context.Context, _, name string) (store.Session, error) {
	return store.Session{}, fmt.Errorf("there is no session %q, nor any other yet; run `chela` to start one", name)
}

func (b blank) Sessions(context.Context, store.Filter) (app.Page, error) {
	return app.Page{Path: b.path}, nil
}

func (b blank) Usage(_ context.Context, days int) (store.Report, error) {
	none := []store.Spend{}
	return store.Report{Since: store.Day(time.Now().AddDate(0, 0, 1-days)), ByDay: none, ByModel: none, BySession: none}, nil
}

func (b blank) Close() error { return nil }
