package chrome

import "context"

// Partition is a set of cookies, storage and connections, which the protocol calls a browser context.
type Partition string

// Profile is the partition that is kept on disk.
const Profile Partition = ""

// NewPartition makes a partition that shares nothing with the others and is kept only in memory. Its requests go through
// the proxy at the given address.
func (b *Browser) NewPartition(ctx context.Context, proxy string) (Partition, error) {
	created, err := b.conn.call(ctx, "", "Target.createBrowserContext", object{"proxyServer": "http://" + proxy, "proxyBypassList": noBypass})
	if err != nil {
		return "", err
	}
	p := Partition(created.Get("browserContextId").Str)
	return p, b.allowDownloads(ctx, p)
}

// ClosePartition closes a partition's tabs and forgets its data.
func (b *Browser) ClosePartition(p Partition) {
	b.conn.send("", "Target.disposeBrowserContext", p.with(object{}))
}

// with adds the partition to a command's parameters.
func (p Partition) with(params object) object {
	if p != Profile {
		params["browserContextId"] = p
	}
	return params
}
