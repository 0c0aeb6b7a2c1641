package pagetree

import (
	"maps"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/urmia/urmia/internal/check"
	"github.com/urmia/urmia/internal/coord"
)

func keysOf(t check.T, cursor *Cursor) []string {
	var keys []string
	for from := ""; ; {
		key, value, err := cursor.Seek(from)
		check.OK(t, err)
		if value == nil {
			return keys
		}
		keys, from = append(keys, key), key+"\x00"
	}
}

// Transactions overlap here, so many work on outdated pages. Those that commit must act as if
// they had run alone at that moment.
func TestOverlappingTransactionsMatchAMap(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		tree := Tree{Session: coord.NewEmbedded().Session(), Dir: "/t", PageSize: 8}
		check.OK(t, tree.Init())
		model := map[string]string{}
		key := rapid.StringMatching(`[a-d]{1,3}`)

		type pending struct {
			tx           *Txn
			read, writes map[string]string
		}
		begin := func() *pending { return &pending{tree.Begin(), map[string]string{}, map[string]string{}} }
		open := []*pending{begin(), begin()}
		for range 300 {
			i := rapid.IntRange(0, 1).Draw(t, "txn")
			p, k := open[i], key.Draw(t, "key")
			old, err := p.tx.Get(k)
			if _, own := p.writes[k]; !own {
				p.read[k] = string(old)
			}
			var value []byte
			if rapid.IntRange(0, 2).Draw(t, "remove") > 0 {
				value = []byte(key.Draw(t, "value"))
			}
			if err == nil {
				p.writes[k] = string(value)
				err = p.tx.Put(k, value)
			}
			if err == nil && rapid.Bool().Draw(t, "continue") {
				continue
			}
			if err == nil {
				err = tree.Session.Write(p.tx.Ops()...)
			}
			open[i] = begin()
			if tree.Outdated(err) {
				continue
			}
			check.OK(t, err)
			for k, seen := range p.read {
				check.Equal(t, seen, model[k])
			}
			maps.Copy(model, p.writes)
			maps.DeleteFunc(model, func(_, value string) bool { return value == "" })
		}
		check.Equal(t, keysOf(t, tree.Cursor()), slices.Sorted(maps.Keys(model)))

		tx := tree.Begin()
		for k := range model {
			check.OK(t, tx.Put(k, nil))
		}
		check.OK(t, tree.Session.Write(append(tx.Ops(), coord.Check("/t", 0))...))
		check.Equal(t, check.Must(tree.Session.Children("/t")), []string{rootID})
	})
}

func TestCursorSeesUntouchedEntriesWhilePagesChange(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		tree := Tree{Session: coord.NewEmbedded().Session(), Dir: "/t", PageSize: 8}
		check.OK(t, tree.Init())
		put := func(key string, value []byte) {
			tx := tree.Begin()
			check.OK(t, tx.Put(key, value))
			check.OK(t, tree.Session.Write(append(tx.Ops(), coord.Check("/t", 0))...))
		}
		stable := rapid.SliceOfNDistinct(rapid.StringMatching(`[a-e]{2}!`), 5, 20, rapid.ID).Draw(t, "stable")
		churn := func() {
			for _, key := range rapid.SliceOfN(rapid.StringMatching(`[a-e]{2}`), 10, 30).Draw(t, "churn") {
				put(key, rapid.SampledFrom([][]byte{nil, {1}}).Draw(t, "value"))
			}
		}
		for _, key := range stable {
			put(key, []byte{2})
		}
		churn()
		var seen []string
		for cursor, from := tree.Cursor(), ""; ; churn() {
			key, value, err := cursor.Seek(from)
			check.OK(t, err)
			if value == nil {
				break
			}
			if from = key + "\x00"; value[0] == 2 {
				seen = append(seen, key)
			}
		}
		slices.Sort(stable)
		check.Equal(t, seen, stable)
	})
}
