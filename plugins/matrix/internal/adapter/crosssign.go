package adapter

import (
	"context"
	"encoding/json"
	"errors"

	"maunium.net/go/mautrix/crypto"
	"maunium.net/go/mautrix/id"
)

// crossSign signs the device with the account's identity, which apps take as the sign of a genuine device. An account
// with no identity gets one. An existing identity is never replaced, because its other devices would lose their standing.
func (k *keyring) crossSign(ctx context.Context, recoveryKey string) error {
	k.mu.Lock()
	defer k.mu.Unlock()
	own, err := k.publishedKeys(ctx)
	if err != nil {
		return err
	}
	me := k.api.UserID
	master, selfSigning := own.MasterKeys[me], own.SelfSigningKeys[me]
	if own.DeviceKeys[me][k.api.DeviceID].Signatures[me][id.NewKeyID(id.KeyAlgorithmEd25519, selfSigning.FirstKey().String())] != "" {
		return nil
	}
	identity, err := k.ownIdentity(ctx)
	switch {
	case err != nil:
	case master.FirstKey() == "":
		err = k.machine.PublishCrossSigningKeys(ctx, identity, nil) // an account's first identity needs no password
	case master.FirstKey() == identity.MasterKey.PublicKey():
		err = k.machine.ImportCrossSigningKeys(identity.Seeds())
	case recoveryKey != "":
		return k.machine.VerifyWithRecoveryKey(ctx, recoveryKey)
	default:
		return errors.New("another app has set up the account's identity; set channels.matrix.recoveryKey to the key that it gave you")
	}
	if err != nil {
		return err
	}
	return k.machine.SignOwnDevice(ctx, k.machine.OwnIdentity())
}

// ownIdentity returns the cross-signing keys that the bot publishes if the account has none. They are stored first, so
// that a crash cannot leave the account with keys that nobody holds.
func (k *keyring) ownIdentity(ctx context.Context) (*crypto.CrossSigningKeysCache, error) {
	stored, err := k.store.fact(ctx, signingKeys)
	if err != nil {
		return nil, err
	}
	if stored != "" {
		var seeds crypto.CrossSigningSeeds
		if err := json.Unmarshal([]byte(stored), &seeds); err != nil {
			return nil, err
		}
		keys, err := seeds.Decode()
		return &keys, err
	}
	keys, err := k.machine.GenerateCrossSigningKeys()
	if err != nil {
		return nil, err
	}
	data, err := json.Marshal(keys.Seeds())
	if err != nil {
		return nil, err
	}
	return keys, k.store.setFact(ctx, signingKeys, string(data))
}
