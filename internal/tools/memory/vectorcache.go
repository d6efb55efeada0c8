package memory

import (
	"crypto/rand"
	"math"
	"runtime/debug"
	"slices"
	"sync"
	"time"

	"chela/internal/base/bert"
)

// vectorCaches keeps vectors in memory between searches, because reading them takes far longer than comparing them.
type vectorCaches struct {
	mu     sync.Mutex
	caches map[[2]string]*vectorCache // by index file and maker
	idle   *time.Timer
}

// vectorCache is one maker's vectors for the passages of one index.
type vectorCache struct {
	index                   string // the index's own random id, which changes when it is rebuilt
	lastPassage, lastVector int64
	passages                []cachedPassage // in the order of their ids
	byHash                  map[string]*cachedVector
}

type cachedPassage struct {
	id int64
	*cachedVector
}

type cachedVector struct {
	vector []byte // nil until the text is embedded
	length float32
}

// similarity is the cosine between a query and a passage.
type similarity struct {
	id       int64
	cosine   float32
	embedded bool
}

func length(vector []byte) float32 {
	return float32(math.Sqrt(float64(max(bert.Dot(vector, vector), 1))))
}

// compare compares a query with every passage, in the order of their ids. The transaction must not have added
// passages or vectors, because a rollback would free their ids.
func (all *vectorCaches) compare(ix *index, file, maker string, query []byte) []similarity {
	const idKey = "id"
	id := ix.meta(idKey)
	if id == "" {
		id = rand.Text()
		ix.setMeta(idKey, id)
	}
	// The cache is taken out while it is in use. The index's lock keeps other searches from wanting it.
	key := [2]string{file, maker}
	cache := all.swap(key, nil)
	if cache == nil || cache.index != id {
		cache = &vectorCache{index: id, byHash: map[string]*cachedVector{}}
	}
	if cache.refresh(ix, maker); ix.err != nil {
		return nil
	}
	defer all.swap(key, cache)
	similar, queryLength := make([]similarity, len(cache.passages)), length(query)
	for i, p := range cache.passages {
		if similar[i].id = p.id; len(p.vector) == len(query) {
			similar[i].cosine, similar[i].embedded = float32(bert.Dot(query, p.vector))/(queryLength*p.length), true
		}
	}
	return similar
}

func (all *vectorCaches) swap(key [2]string, next *vectorCache) (previous *vectorCache) {
	all.mu.Lock()
	defer all.mu.Unlock()
	if all.caches == nil {
		all.caches = map[[2]string]*vectorCache{}
		all.idle = time.AfterFunc(idleTime, func() {
			all.clear()
			debug.FreeOSMemory()
		})
	}
	all.idle.Reset(idleTime)
	previous, all.caches[key] = all.caches[key], next
	return previous
}

func (all *vectorCaches) clear() {
	all.mu.Lock()
	defer all.mu.Unlock()
	if all.caches != nil {
		all.caches = nil
		all.idle.Stop()
	}
}

// refresh reads what the index has gained, and forgets the passages that it has lost.
func (c *vectorCache) refresh(ix *index, maker string) {
	var hash string
	var vector []byte
	ix.each(`SELECT id, hash FROM passages WHERE id > ? ORDER BY id`, []any{c.lastPassage}, []any{&c.lastPassage, &hash}, func() {
		if c.byHash[hash] == nil {
			c.byHash[hash] = &cachedVector{}
		}
		c.passages = append(c.passages, cachedPassage{c.lastPassage, c.byHash[hash]})
	})
	ix.each(`SELECT hash, vector FROM vectors WHERE id > ? AND maker = ?`, []any{c.lastVector, maker}, []any{&hash, &vector}, func() {
		if cached := c.byHash[hash]; cached != nil {
			*cached = cachedVector{vector, length(vector)}
		}
	})
	c.lastVector = max(c.lastVector, one[int64](ix, `SELECT coalesce(max(id), 0) FROM vectors`))
	if one[int](ix, `SELECT count(*) FROM passages`) == len(c.passages) {
		return
	}
	present := setOf(ix.ids(`SELECT group_concat(id) FROM passages`))
	c.passages = slices.DeleteFunc(c.passages, func(p cachedPassage) bool { return !present[p.id] })
	if len(c.byHash) > 2*len(c.passages)+batchSize { // most of the vectors belong to lost passages
		*c = vectorCache{index: c.index, byHash: map[string]*cachedVector{}}
		c.refresh(ix, maker)
	}
}
