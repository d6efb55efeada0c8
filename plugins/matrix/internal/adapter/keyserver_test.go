package adapter

import (
	"maps"
	"net/http"
)

// keyServer is the part of the fake that holds public keys.
type keyServer struct {
	devices, oneTime map[device]object
	identities       map[string]object // by user
	secrets          map[string][]byte // encrypted account data, by path
}

func (h *homeserver) uploadKeys(r request) any {
	if keys, ok := r.get("device_keys").Value().(object); ok {
		if keys["user_id"] != r.from.user || keys["device_id"] != r.from.id {
			return malformed
		}
		h.keys.devices[r.from], h.keys.oneTime[r.from] = keys, object{}
		h.append(entry{newDevices: r.from.user})
	}
	if keys, ok := r.get("one_time_keys").Value().(object); ok {
		maps.Copy(h.keys.oneTime[r.from], keys)
	}
	return object{"one_time_key_counts": object{"signed_curve25519": len(h.keys.oneTime[r.from])}}
}

func (h *homeserver) queryKeys(r request) any {
	devices, masters, selfSigning := object{}, object{}, object{}
	for user := range r.get("device_keys").Map() {
		own := object{}
		for d, keys := range h.keys.devices {
			if d.user == user {
				own[d.id] = keys
			}
		}
		if devices[user] = own; h.keys.identities[user] != nil {
			masters[user], selfSigning[user] = h.keys.identities[user]["master_key"], h.keys.identities[user]["self_signing_key"]
		}
	}
	return object{"device_keys": devices, "master_keys": masters, "self_signing_keys": selfSigning}
}

func (h *homeserver) claimKeys(r request) any {
	claimed := object{}
	for user, devices := range r.get("one_time_keys").Map() {
		own := object{}
		for d := range devices.Map() {
			for name, key := range h.keys.oneTime[device{user, d}] {
				own[d] = object{name: key}
				delete(h.keys.oneTime[device{user, d}], name)
				break
			}
		}
		claimed[user] = own
	}
	return object{"one_time_keys": claimed}
}

func (h *homeserver) uploadIdentity(r request) any {
	if h.keys.identities[r.from.user] != nil {
		h.t.Error("an attempt to replace the identity of " + r.from.user)
		return refusal{http.StatusUnauthorized, "M_UNAUTHORIZED"}
	}
	h.keys.identities[r.from.user] = r.get("@this").Value().(object)
	return object{}
}

func (h *homeserver) uploadSignatures(r request) any {
	for d, signed := range r.get("@this").Map()[r.from.user].Map() {
		if keys := h.keys.devices[device{r.from.user, d}]; keys != nil {
			maps.Copy(keys["signatures"].(object)[r.from.user].(object), signed.Get("signatures").Map()[r.from.user].Value().(object))
		}
	}
	return object{}
}

func (h *homeserver) sendToDevice(r request) any {
	for user, messages := range r.get("messages").Map() {
		for d := range h.keys.devices {
			for name, content := range messages.Map() {
				e := entry{to: d, event: object{"sender": r.from.user, "type": r.PathValue("type"), "content": content.Value()}}
				switch {
				case d.user != user || name != d.id && name != "*":
				case h.holdKeys:
					h.heldKeys = append(h.heldKeys, e)
				default:
					h.append(e)
				}
			}
		}
	}
	return object{}
}
