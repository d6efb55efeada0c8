package hub

import "testing"

func TestTheMessageToolSendsNoMarkers(t *testing.T) {
	test(t, telegram(``), func(r *rig) {
		r.Write("chart.png", "data")
		r.script(false, calling("", "message", `{"message":"<think>hm</think>[[reply_to_current]] Here<|im_end|>\nMEDIA:chart.png"}`, "[[reply_to_current]] Here"))
		r.write(owner, "hello")
		r.script(false, calling("", "message", `{"message":"**NO_REPLY**"}`, "HEARTBEAT_OK."))
		r.write(owner, "again")
		r.shows(owner, "Here|file:chart.png")
	})
}

func TestAReplyReachesTheChatWithoutMisspeltMarkers(t *testing.T) {
	test(t, telegram(``), func(r *rig) {
		r.script(false, says("[[reply_to_current] Done.\n\n**NO_REPLY**"))
		r.write(owner, "hello")
		r.shows(owner, "Done.")
	})
}
