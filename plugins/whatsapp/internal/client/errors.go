package client

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"go.mau.fi/whatsmeow"
	"go.mau.fi/whatsmeow/types/events"

	"chela/internal/chat/channel"
)

const (
	refusedWait = 10 * time.Minute
	// WhatsApp names no wait when it says that an account sends too fast.
	rateLimitWait = time.Minute
)

var (
	errRestart = errors.New("WhatsApp asked for a new connection")
	errLost    = errors.New("the connection to WhatsApp was lost")
)

// refusal is WhatsApp's refusal of a connection, which is not worth trying again before a certain time.
type refusal struct {
	reason string
	until  time.Time
}

// refused makes an error that is not permanent, so that replies wait in the outbox until the account works again.
func refused(wait time.Duration, format string, args ...any) error {
	return &refusal{fmt.Sprintf(format, args...), time.Now().Add(wait)}
}

func (r *refusal) Error() string { return r.reason }

func (r *refusal) Unwrap() error {
	return &channel.Error{Err: errors.New(r.reason), RetryAfter: time.Until(r.until)}
}

// signedOut is WhatsApp's reason for ending a link.
type signedOut string

func (s signedOut) Error() string { return string(s) }
func (signedOut) Unwrap() error   { return channel.ErrNotLinked }

// failureOf explains an event that ends a connection. It returns nil for any other event.
func failureOf(event any) error {
	switch e := event.(type) {
	case *events.LoggedOut:
		return signOutReason(e.Reason)
	case *events.TemporaryBan:
		wait := max(e.Expire, refusedWait)
		return refused(wait, "WhatsApp has banned this number for a time (%s); chela tries again at %s", e.Code, time.Now().Add(wait).Format("15:04 on 2 January"))
	case *events.StreamReplaced:
		return refused(refusedWait, "another program has connected with this device's keys, such as a copy of this chela; stop one of them")
	case *events.ClientOutdated:
		return refused(time.Hour, "WhatsApp no longer accepts this version of the plugin; install the newest chela and its WhatsApp plugin")
	case *events.ConnectFailure:
		return refused(refusedWait, "WhatsApp has refused the connection (%s)", e.Reason)
	case *events.StreamError:
		return fmt.Errorf("WhatsApp has ended the connection with the error %s", e.Code)
	case *events.ManualLoginReconnect:
		return errRestart
	case *events.Disconnected:
		return errLost
	case *events.KeepAliveTimeout:
		if e.ErrorCount > 1 {
			return errors.New("WhatsApp has stopped answering")
		}
	}
	return nil
}

func signOutReason(reason events.ConnectFailureReason) signedOut {
	switch reason {
	case events.ConnectFailureUnknownLogout:
		return "WhatsApp has banned this number (the app on the phone says more)"
	case events.ConnectFailureMainDeviceGone:
		return "WhatsApp has locked this account or moved it to another phone"
	default:
		return "this device was logged out of WhatsApp"
	}
}

// classify says whether and when to try again after a failure to send.
func classify(err error) error {
	code := 0
	if failure, ok := errors.AsType[*whatsmeow.IQError](err); ok {
		code = failure.Code
	} else if errors.Is(err, whatsmeow.ErrServerReturnedError) { // whatsmeow has the code only in the text
		code, _ = strconv.Atoi(strings.TrimPrefix(err.Error(), whatsmeow.ErrServerReturnedError.Error()+" "))
	}
	switch {
	case errors.Is(err, whatsmeow.ErrNotInGroup), errors.Is(err, whatsmeow.ErrGroupNotFound):
		return channel.Permanent("this account is not a member of that group")
	case code == 429 || code == 419:
		return &channel.Error{Err: errors.New("WhatsApp says that this account sends too fast"), RetryAfter: rateLimitWait}
	case code == 463:
		return channel.Permanent("WhatsApp does not let this account begin that chat (error 463); have them write first")
	case code >= 400 && code < 500 && code != 408:
		return channel.Permanent("WhatsApp has refused the message (error %d)", code)
	default:
		return err
	}
}
