package gateway

import (
	"chela/internal/api"
)

// addChannels puts the chat accounts into a health payload, in OpenClaw's shape.
func addChannels(r *request, payload object) error {
	channels, order, labels := object{}, []string{}, object{}
	if len(r.app.Config().ChannelAccounts()) > 0 && r.conn.scopes.Allow(api.Read) {
		report, err := r.app.Chats.Channels(r.ctx, struct{}{})
		if err != nil {
			return err
		}
		for _, a := range report.Accounts {
			state := func() object {
				state := object{"accountId": a.Account, "configured": true, "running": a.Connected, "connected": a.Connected, "lastError": nil}
				if !a.Connected && a.LastError != "" {
					state["lastError"] = a.LastError
				}
				return state
			}
			if channels[a.Channel] == nil {
				first := state()
				first["accounts"], channels[a.Channel] = object{}, first
				platform, _ := r.app.Config().Platforms.Find(a.Channel)
				order, labels[a.Channel] = append(order, a.Channel), platform.Name
			}
			channels[a.Channel].(object)["accounts"].(object)[a.Account] = state()
		}
	}
	payload["channels"], payload["channelOrder"], payload["channelLabels"] = channels, order, labels
	return nil
}
