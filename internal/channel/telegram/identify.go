package telegram

import "context"

// Identify implements channel.Adapter.
func (b *bot) Identify(ctx context.Context) (string, error) {
	var me user
	err := b.call(ctx, "getMe", params{}, &me)
	return "@" + me.Username, err
}
