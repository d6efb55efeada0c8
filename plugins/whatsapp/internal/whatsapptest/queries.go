package whatsapptest

import (
	"slices"

	"go.mau.fi/whatsmeow/types"
)

// answer replies to an info query.
func (s *Server) answer(c *conn, query *node) {
	var request node
	if children := query.GetChildren(); len(children) > 0 {
		request = children[0]
	}
	reply := func(kind string, content ...node) {
		c.write(element("iq", attrs{"id": query.Attrs["id"], "from": types.ServerJID, "type": kind}, content...))
	}
	name := query.AttrGetter().String("xmlns") + " " + request.Tag
	if s.device == nil && name != "md link_code_companion_reg" {
		reply("error", element("error", attrs{"code": 401, "text": "not-authorized"}))
		return
	}
	switch name {
	case "encrypt count":
		// With a count of 0 the client would make 812 keys in place of 50, in every test.
		reply("result", element("count", attrs{"value": max(len(s.device.preKeys), 1)}))
	case "encrypt registration":
		list := query.GetChildByTag("list")
		s.device.preKeys = append(s.device.preKeys, list.GetChildren()...)
		reply("result")
	case "encrypt key":
		var users []node
		for _, user := range request.GetChildren() {
			users = append(users, element("user", attrs{"jid": user.Attrs["jid"]}, s.personAt(user.AttrGetter().JID("jid")).bundle()...))
		}
		reply("result", element("list", nil, users...))
	case "passive active":
		reply("result")
		s.activate(c)
	case "usync usync":
		reply("result", element("usync", nil, element("list", nil, s.users(request.GetChildByTag("list"))...)))
	case "w:g2 query":
		if query.AttrGetter().JID("to").String() != Group {
			reply("error", element("error", attrs{"code": 403, "text": "forbidden"}))
		} else {
			reply("result", s.group())
		}
	case "w:m media_conn":
		reply("result", element("media_conn", attrs{"auth": mediaAuth, "ttl": 300, "auth_ttl": 300, "max_buckets": 12},
			element("host", attrs{"hostname": s.http.Listener.Addr().String()})))
	case "md link_code_companion_reg":
		s.pairByCode(&request, reply)
	case "md remove-companion-device":
		s.device = nil
		reply("result")
	case "privacy privacy":
		reply("result", element("privacy", nil, element("category", attrs{"name": "readreceipts", "value": "all"})))
	case "w:sync:app:state sync": // the phone has not uploaded its settings
		reply("error", element("error", attrs{"code": 404, "text": "item-not-found"}))
	case "privacy tokens", "w:p ":
		reply("result")
	default:
		panic("an unknown query: " + query.String())
	}
}

func (s *Server) users(list node) (users []node) {
	for _, asked := range list.GetChildren() {
		address := asked.AttrGetter().JID("jid")
		if slices.ContainsFunc(users, func(user node) bool { return user.Attrs["jid"] == address }) {
			continue
		}
		var facts []node
		if p := s.personAt(address); p != nil {
			devices := []node{element("device", attrs{"id": 0})}
			if p == s.Holder {
				devices = append(devices, element("device", attrs{"id": int(s.device.lid.Device)}))
			}
			facts = []node{element("lid", attrs{"val": p.LID}), element("devices", nil, element("device-list", nil, devices...))}
		}
		users = append(users, element("user", attrs{"jid": address}, facts...))
	}
	return users
}

func (s *Server) group() node {
	var members []node
	for _, p := range s.people() {
		members = append(members, element("participant", p.withNumber(attrs{"jid": p.LID}, "phone_number")))
	}
	return element("group", attrs{"id": must(types.ParseJID(Group)).User, "subject": "Family", "addressing_mode": "lid"}, members...)
}
