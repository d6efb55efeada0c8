package runner_test

import "testing"

func TestGuestsLeaveTheLastSlotToTheOwner(t *testing.T) {
	onFakeClock(t, `agents: {defaults: {maxConcurrent: 3}}`, func(s *clockRig) {
		for _, name := range []string{"g1", "g2", "g3"} {
			s.send(name, to(name), guest)
		}
		s.expect("g1", "g2")
		s.send("owner")
		s.expect("g1", "g2", "owner")
		s.finish("g1")
		s.expect("g2", "owner")
		s.finish("owner")
		s.expect("g2", "g3")
	})
}

func TestWithOneSlotTheOwnerStartsBesideAGuest(t *testing.T) {
	onFakeClock(t, `agents: {defaults: {maxConcurrent: 1}}`, func(s *clockRig) {
		s.send("guest", to("guest"), guest)
		s.send("one")
		s.send("two", to("two"))
		s.expect("guest", "one")
		s.finish("one")
		s.expect("guest", "two")
	})
}
