package adapter

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"go.mau.fi/util/dbutil"
	"maunium.net/go/mautrix"
	"maunium.net/go/mautrix/crypto"
	"maunium.net/go/mautrix/event"
	"maunium.net/go/mautrix/id"

	"chela/internal/chat/channel"
	"chela/internal/chat/link"
)

// pickleKey is required by mautrix. A key that lay beside the database would protect nothing, so the folder's
// permissions do that.
const pickleKey = "chela"

var (
	errEncryptionOff = errors.New("the room is encrypted, and channels.matrix.encryption is false")
	// errKeysUnsaved means that the keys in memory are ahead of those on disk, and must be loaded again.
	errKeysUnsaved = errors.New("encryption keys could not be saved")
)

// keyring holds the device's encryption keys.
type keyring struct {
	api   *mautrix.Client
	store store

	// mu is held for every use of machine. Its own locks, taken inside a transaction, could deadlock with the database's.
	mu      sync.Mutex
	machine *crypto.OlmMachine
	rooms   roomsForMachine
	broken  map[id.SenderKey]id.UserID // devices whose Olm session has to be replaced
	asked   link.Cache[bool]           // by Megolm session
}

// openKeyring loads or makes the device's keys, and publishes them unless the homeserver has them.
func openKeyring(ctx context.Context, api *mautrix.Client, db store) (*keyring, error) {
	const advice = "set channels.matrix.password so that chela gets a device of its own, or use a new access token"
	if api.DeviceID == "" {
		return nil, channel.Permanent("the access token belongs to no device, which encryption needs; " + advice)
	}
	keys := crypto.NewSQLCryptoStore(db.Database, dbutil.NoopLogger, api.DeviceID.String(), api.DeviceID, []byte(pickleKey))
	if err := keys.DB.Upgrade(ctx); err != nil {
		return nil, err
	}
	k := &keyring{api: api, store: db, rooms: roomsForMachine{store: db}, broken: map[id.SenderKey]id.UserID{}}
	k.machine = crypto.NewOlmMachine(api, nil, keys, &k.rooms)
	k.machine.IgnorePostDecryptionParseErrors = true
	k.machine.NeedsUnwedgeCallback = func(_ context.Context, user id.UserID, device id.SenderKey) { k.broken[device] = user }
	if err := k.machine.Load(ctx); err != nil {
		return nil, err
	}
	own, err := k.publishedKeys(ctx)
	if err != nil {
		return nil, err
	}
	switch published := own.DeviceKeys[api.UserID][api.DeviceID].Keys.GetEd25519(api.DeviceID); {
	case published != "" && published != k.machine.OwnIdentity().SigningKey:
		return nil, channel.Permanent("the device %s has encryption keys that this chela does not hold; "+advice, api.DeviceID)
	case published == "" || !k.machine.GetAccount().Shared: // a device that was signed out has lost its keys on the homeserver
		k.machine.GetAccount().Shared = false
		err = k.machine.ShareKeys(ctx, 0)
	}
	return k, err
}

func (k *keyring) publishedKeys(ctx context.Context) (*mautrix.RespQueryKeys, error) {
	return k.api.QueryKeys(ctx, &mautrix.ReqQueryKeys{DeviceKeys: mautrix.DeviceKeysRequest{k.api.UserID: {k.api.DeviceID}}})
}

// handleBatch takes the keys that a batch brings, and answers the requests for keys in it.
func (k *keyring) handleBatch(ctx context.Context, batch *mautrix.RespSync, first bool) error {
	k.mu.Lock()
	defer k.mu.Unlock()
	if first { // a first batch does not say whose devices have changed
		if err := k.store.exec(ctx, `UPDATE rooms SET recipients = '{}'`); err != nil {
			return err
		}
	}
	if _, err := k.machine.FetchKeys(ctx, batch.DeviceLists.Changed, false); err != nil {
		return err
	}
	for _, e := range batch.ToDevice.Events {
		if e.Type.Class = event.ToDeviceEventType; e.Content.ParseRaw(e.Type) != nil {
			continue
		}
		if request, ok := e.Content.Parsed.(*event.RoomKeyRequestEventContent); ok {
			k.machine.HandleRoomKeyRequest(ctx, e.Sender, request)
			continue
		}
		// An Olm message can be decrypted only once, so the step of the ratchet and the key in it are saved together.
		err := k.store.DoTxn(ctx, nil, func(ctx context.Context) error {
			k.machine.HandleToDeviceEvent(ctx, e)
			return ctx.Err()
		})
		if err != nil {
			return fmt.Errorf("%w: %w", errKeysUnsaved, err)
		}
	}
	for device, user := range k.broken {
		k.machine.UnwedgeDevice(ctx, user, device)
	}
	clear(k.broken)
	k.machine.HandleOTKCounts(ctx, &batch.DeviceOTKCount)
	k.machine.MarkOlmHashSavePoint(ctx)
	return ctx.Err()
}

func (k *keyring) decrypt(ctx context.Context, e *event.Event) (*event.Event, error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	plain, err := k.machine.DecryptMegolmEvent(ctx, e)
	if err != nil {
		return nil, err
	}
	session, err := k.machine.CryptoStore.GetGroupSession(ctx, e.RoomID, e.Content.AsEncrypted().SessionID)
	if err != nil {
		return nil, err
	}
	someoneElses := session.KeySource == id.KeySourceDirect && session.SourceUser != "" && session.SourceUser != e.Sender
	if someoneElses || plain.Mautrix.TrustState == id.TrustStateDeviceKeyMismatch {
		return nil, errors.New("it was encrypted with a key that is not its sender's")
	}
	return plain, nil
}

// requestKey asks the sender's devices for an event's key, once for each key. They are free to ignore that.
func (k *keyring) requestKey(ctx context.Context, e *event.Event) {
	content := e.Content.AsEncrypted()
	if _, asked := k.asked.Get(content.SessionID.String()); asked {
		return
	}
	k.asked.Put(content.SessionID.String(), true)
	k.mu.Lock()
	defer k.mu.Unlock()
	_ = k.machine.SendRoomKeyRequest(ctx, e.RoomID, content.SenderKey, content.SessionID, "", map[id.UserID][]id.DeviceID{e.Sender: {"*"}})
}

// encrypt encrypts an event for the room's present readers. devicesKnown says whether a sync loop is following their devices.
func (k *keyring) encrypt(ctx context.Context, room *room, kind event.Type, content json.RawMessage, devicesKnown bool) (*event.EncryptedEventContent, error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	readers := room.readers()
	users := slices.Collect(maps.Keys(readers))
	now, err := json.Marshal(readers)
	if err != nil {
		return nil, err
	}
	before, err := one[string](ctx, k.store, `SELECT recipients FROM rooms WHERE id = ?`, room.id)
	if err != nil {
		return nil, err
	}
	changed := before != string(now)
	if changed || !devicesKnown {
		if _, err := k.machine.FetchKeys(ctx, users, true); err != nil {
			return nil, err
		}
	}
	if changed { // whoever has left must not hold the next key
		if err := k.machine.CryptoStore.RemoveOutboundGroupSession(ctx, room.id); err != nil {
			return nil, err
		}
		if err := k.store.setRoom(ctx, room.id, "recipients", string(now)); err != nil {
			return nil, err
		}
	}
	k.rooms.current = room
	if err := k.machine.ShareGroupSession(ctx, room.id, users); err != nil {
		return nil, err
	}
	return k.machine.EncryptMegolmEvent(ctx, room.id, kind, content)
}

// roomsForMachine is the crypto.StateStore. The machine needs a room's settings only when it makes a key for that room.
type roomsForMachine struct {
	store   store
	current *room // the room that was last encrypted for
}

func (s *roomsForMachine) IsEncrypted(context.Context, id.RoomID) (bool, error) { return true, nil }

func (s *roomsForMachine) GetEncryptionEvent(_ context.Context, roomID id.RoomID) (*event.EncryptionEventContent, error) {
	if s.current == nil || s.current.id != roomID {
		return nil, nil
	}
	return s.current.encryption, nil
}

func (s *roomsForMachine) GetHistoryVisibility(_ context.Context, roomID id.RoomID) (*event.HistoryVisibilityEventContent, error) {
	if s.current == nil || s.current.id != roomID {
		return nil, nil
	}
	return s.current.history, nil
}

func (s *roomsForMachine) FindSharedRooms(ctx context.Context, user id.UserID) ([]id.RoomID, error) {
	return s.store.roomIDs(ctx, `SELECT rooms.id FROM rooms, json_each(recipients) WHERE json_each.key = ?`, user)
}
