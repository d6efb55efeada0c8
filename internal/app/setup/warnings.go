package setup

import (
	"net/http"

	"chela/internal/chat/channel"
	"chela/internal/chat/platforms"
	"chela/internal/config"
)

// AccountWarnings returns why a built-in adapter has lately refused messages. It does not use the network.
func AccountWarnings(account config.ChannelAccount) []string {
	for _, p := range platforms.All() {
		if p.ID != account.Channel || p.New == nil {
			continue
		}
		adapter, _ := p.New(account, &http.Client{}) // CheckAccount reports an account that cannot be used
		if warner, ok := adapter.(channel.Warner); ok {
			return warner.Warnings()
		}
	}
	return nil
}
