package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"go.mau.fi/whatsmeow"

	"chela/internal/chat/channel"
	"chela/internal/config"
)

const (
	// restartWait is for WhatsApp's request to connect again, which follows a new link.
	restartWait = 5 * time.Second
	// syncWait is for the phone's first data, which has the tokens that WhatsApp wants with a message. The phone shows
	// the link as unfinished until then.
	syncWait = 20 * time.Second
)

// Link implements channel.Linker.
func (a *adapter) Link(ctx context.Context, phone string, show func(channel.LinkCode)) (channel.Linked, error) {
	number, ok := config.PhoneNumber(phone)
	if phone != "" && !ok {
		return channel.Linked{}, fmt.Errorf("%q is not a phone number with its country code, such as +15551234567", phone)
	}
	a.refusal.Store(nil) // the user knows best when to try again
	// Only a sign-in shows whether the phone has removed the device in the meantime.
	if id, err := a.Identify(ctx); !errors.Is(err, channel.ErrNotLinked) {
		return channel.Linked{ID: id}, err
	}
	var linked channel.Linked
	err := a.alone(ctx, func() (err error) {
		linked.ID, err = a.linkDevice(ctx, number, show)
		return err
	})
	return linked, err
}

// linkDevice pairs a new device and signs it in for the first time. It returns the account's id.
func (a *adapter) linkDevice(ctx context.Context, number string, show func(channel.LinkCode)) (string, error) {
	c, err := a.newConnection(ctx, nil)
	if err != nil {
		return "", err
	}
	err = c.pair(number, show)
	if c.close(); err != nil {
		return "", err
	}
	_ = forgetSignOut(a.dir) // it is read only while there are no keys, and the next sign-out replaces it
	err = a.connect(ctx, nil, func(c *connection) error {
		select {
		case <-c.synced:
		case <-time.After(syncWait):
		case <-c.ctx.Done():
		}
		return nil
	})
	if errors.Is(err, channel.ErrNotLinked) { // after any other failure the keys are good, and Receive signs in with them
		return "", err
	}
	return person{number: c.keys.device.GetJID()}.id(), nil
}

// pair shows codes until the phone has accepted one. With a number, that is one code to type.
func (c *connection) pair(number string, show func(channel.LinkCode)) error {
	codes, err := c.wa.GetQRChannel(c.socket)
	if err != nil {
		return err
	}
	if err := c.dial(); err != nil {
		return err
	}
	for asked := false; ; {
		item := c.nextCode(codes)
		switch item.Event {
		case whatsmeow.QRChannelEventCode:
			if !c.wa.IsConnected() {
				continue // the code is of no use, and the next step says why
			}
			if number == "" {
				show(channel.LinkCode{QR: item.Code})
			} else if !asked {
				// WhatsApp takes only the name of a well-known browser here.
				code, err := c.wa.PairPhone(c.ctx, number, true, whatsmeow.PairClientChrome, "Chrome (Linux)")
				if err != nil {
					return fmt.Errorf("WhatsApp gave no code for %s: %w", number, err)
				}
				asked = true
				show(channel.LinkCode{Code: code})
			}
		case whatsmeow.QRChannelSuccess.Event:
			select {
			case <-c.ctx.Done():
			case <-time.After(restartWait):
			}
			return nil
		case whatsmeow.QRChannelTimeout.Event:
			return errors.New("no phone accepted a code before WhatsApp ended the attempt; try again")
		case whatsmeow.QRChannelEventPasskeyRequest, whatsmeow.QRChannelEventPasskeyResponse:
			return errors.New("WhatsApp wants this account's passkey for a new device, which chela cannot give")
		case whatsmeow.QRChannelScannedWithoutMultidevice.Event:
			return errors.New("the WhatsApp app on that phone is too old to link a device; update it")
		case whatsmeow.QRChannelEventError:
			return fmt.Errorf("the link has failed: %w", item.Error)
		default: // handle has seen the same event before, and knows the reason
			return cmp.Or(context.Cause(c.ctx), errors.New("WhatsApp has ended the attempt to link"))
		}
	}
}

// nextCode waits for the next step of a pairing.
func (c *connection) nextCode(codes <-chan whatsmeow.QRChannelItem) whatsmeow.QRChannelItem {
	select {
	case item, open := <-codes:
		if !open {
			return whatsmeow.QRChannelTimeout
		}
		return item
	case <-c.ctx.Done():
		switch cause := context.Cause(c.ctx); {
		case errors.Is(cause, errRestart): // it may overtake the news of the success
			return whatsmeow.QRChannelSuccess
		case errors.Is(cause, errLost):
			return whatsmeow.QRChannelTimeout
		default:
			return whatsmeow.QRChannelItem{}
		}
	}
}

// Unlink implements channel.Linker.
func (a *adapter) Unlink(ctx context.Context) error {
	return a.alone(ctx, func() error {
		err := a.connect(ctx, nil, func(c *connection) error { return c.wa.Logout(ctx) })
		a.refusal.Store(nil)
		if err := errors.Join(deleteKeys(a.dir), forgetSignOut(a.dir)); err != nil {
			return err
		}
		if err != nil && !errors.Is(err, channel.ErrNotLinked) {
			return fmt.Errorf("the keys are deleted, but WhatsApp could not be told, so remove chela under Linked devices on the phone: %w", err)
		}
		return nil
	})
}
