package records

import (
	"bytes"
	"cmp"
	"encoding/csv"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"

	"github.com/urmia/urmia/internal/check"
)

// read returns each row in words, and the format with the columns that it has found.
func read(format Format, texts ...string) (all []string, _ Format, err error) {
	feed, vocabulary := NewFeed(format, Texts(texts...)), NewVocabulary()
	defer feed.Close()
	var chunk Chunk
	for rows := new(Rows); err == nil; {
		var number int
		if number, err = feed.Next(&chunk); err == nil && number == 0 && format.Kind == Table && format.Use == Training {
			err = format.Infer(chunk, nil)
		}
		if err != nil {
			break
		} else if err = format.Parse(chunk, rows); err != nil {
			break
		}
		numbers := make([]uint32, len(rows.Keys))
		vocabulary.Number(rows.Keys, numbers, rows.Names)
		for i := 0; format.Kind == Ratings && i < len(rows.Values); i++ {
			all = append(all, fmt.Sprintf("%s|%s|%v", vocabulary.AppendName(nil, numbers[2*i]), vocabulary.AppendName(nil, numbers[2*i+1]), rows.Values[i]))
		}
		at := 0
		for row, end := range rows.Ends {
			line := bytes.Clone(rows.Labels[row])
			for ; at < end; at++ {
				line = fmt.Appendf(vocabulary.AppendName(append(line, ' '), numbers[at]), ":%v", rows.Values[at])
			}
			all = append(all, string(line))
		}
	}
	if err == io.EOF { //nolint:errorlint // it is the feed's own
		err = nil
	}
	return all, format, err
}

// asSaved returns a text as other programs would save it.
func asSaved(text string) []string {
	windows := strings.ReplaceAll(text, "\n", "\r\n")
	return []string{
		text, windows, "\uFEFF" + windows, strings.TrimSuffix(text, "\n"), "\n\n" + text + "\n \n", strings.ReplaceAll(text, "\n", "\r"),
		check.Must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(windows)),
	}
}

func allRead(t *testing.T, format Format, want []string, texts ...string) {
	t.Helper()
	for _, text := range texts {
		for _, saved := range asSaved(text) {
			got, _, err := read(format, saved)
			check.Equal(t, []any{saved, got, err}, []any{saved, want, nil})
		}
	}
}

func TestSparseRows(t *testing.T) {
	allRead(t, Format{}, []string{"1 0:1 7:2.5", "-1", "spam 9:1 2:1e-30 4:5e+19", "0 age:3 red:1 a-rather-long-name:-0.5 c#:1 7:1"},
		"1 qid:3 0:1 7:2.5 # note\n-1\n# a comment\nspam\t9:1  2:1e-30 3:0 4:5e19 \n0 age:3 red a-rather-long-name:-.5 c# 007:1\n")
	isLabel := func(word []byte) bool { return string(word) == "spam" }
	allRead(t, Format{Use: Predicting, IsLabel: isLabel}, []string{" 1:2", "spam red:1", " red:1", "5 red:1"}, "1:2\nspam red\nred\n5 red\n")
}

func TestRatings(t *testing.T) {
	const plain = "alice,034545104X,5\n007,a-long-item-name,3.5\n7,1,-1\n"
	texts := []string{
		`"alice","034545104X","5"` + "\n\"007\", a-long-item-name ,3.5\n7,1,-1\n",
		"Ratings of May\n\nuserId,movieId,rating,timestamp\n" + strings.ReplaceAll(plain, "\n", ",964982703\n") + ",,,\n",
		"User;Item;Score\nalice;034545104X;5\n007;a-long-item-name;3,5\nUser;Item;Score\n7;1;-1\n",
		"recipe_id,user_id,date,rating\n034545104X,alice,1,5\na-long-item-name,007,2,3.5\n1,7,3,-1\n",
		"user_id,item_id,helpful_count,rating\nalice,034545104X,1,5\n007,a-long-item-name,2,3.5\n7,1,3,-1\n",
		"user_id,hotel_id,date,rating,title\nalice,034545104X,1,5,Great\n007,a-long-item-name,2,3.5,Fine\n7,1,3,-1,Bad\n",
		"user,hotel,rating,title\nalice,034545104X,5,Great\n007,a-long-item-name,3.5,Fine\n7,1,-1,Bad\n",
		"rating,item_id,user_id\n5,034545104X,alice\n3.5,a-long-item-name,007\n-1,1,7\n",
	}
	for _, separator := range []string{",", "\t", " ", "  ", ";", "::", "|"} {
		texts = append(texts, strings.ReplaceAll(plain, ",", separator), strings.ReplaceAll("user,item,rating\n"+plain, ",", separator))
	}
	allRead(t, Format{Kind: Ratings}, []string{"alice|034545104X|5", "007|a-long-item-name|3.5", "7|1|-1"}, texts...)
	allRead(t, Format{Kind: Ratings, Implicit: true}, []string{"user1|item1|1", "b|2|1"},
		"user1,item1\nb,2\n", "user,item\nuser1,item1\nb,2\n", "Reader,Title\nuser1,item1\nb,2\n",
		"order,buyer,sku_code,qty\n7,user1,item1,2\n8,b,2,1\n",
		"user1,item1\nb,2,3\n", "user,item,plays\nuser1,item1,3\nb,2,\n", "user1 item1 30\nb 2 0.5\n", "user1,item1,2026-01-01\nb,2,2026-01-02\n")
}

func TestRatingsWithAColumnThatIsSometimesEmpty(t *testing.T) {
	allRead(t, Format{Kind: Ratings}, []string{"a|x|4", "b|y|2"},
		"a,x,4,\nb,y,2,good\n", "a,x,4,\"good,\nreally\"\nb,y,2,\n", "a,x,4\nb,y,2,,\n", "user,item,rating,note\na,x,4\nb,y,2,good\n")
	allRead(t, Format{Kind: Ratings, Implicit: true}, []string{"a|x|1", "b|y|0"}, "a,x,\nb,y,0\n", "a,x\nb,y,0\n")
}

func TestIDsWithSpaces(t *testing.T) {
	for _, separator := range []string{",", "\t", ";", "::", "|"} {
		with := func(text string) string { return strings.ReplaceAll(text, "/", separator) }
		const rated, clicked = "Ann Lee/7/4\nu2/Rocky 2/5\n", "u1/Rocky 2\nu2/Apollo 13\nAnn May Lee/Alien 3\n"
		allRead(t, Format{Kind: Ratings}, []string{"Ann Lee|7|4", "u2|Rocky 2|5"}, with(rated), with("Ratings of May\n"+rated), with("Ratings of May//\n"+rated))
		allRead(t, Format{Kind: Ratings, Implicit: true}, []string{"u1|Rocky 2|1", "u2|Apollo 13|1", "Ann May Lee|Alien 3|1"},
			with(clicked), with("Clicks of May\n"+clicked))
		allRead(t, Format{Kind: Ratings, Implicit: true}, []string{"Ann Lee|7|1", "Bo Li|8|1"}, with("user/item\nAnn Lee/7\nBo Li/8\n"))
	}
	allRead(t, Format{Kind: Ratings, Implicit: true}, []string{"u1|Toy Story 2|1"}, "u1,Toy Story 2\n", "u1\tToy Story 2\n", "timestamp,session_id,item_id\n5,u1,Toy Story 2\n")
	allRead(t, Format{Kind: Ratings, Implicit: true}, []string{"a|x, y|1"}, "user|item\na|x, y\n", "a\tx, y\n")
	allRead(t, Format{Kind: Ratings}, []string{"a|x|4", "b|y|2.5"}, "a x\t4\nb y\t2.5\n", "a x 4,0\nb y 2,5\n", "# May, rated\na x 4\nb y 2.5\n")
}

func TestAHeaderThatIsDeclared(t *testing.T) {
	allRead(t, Format{Kind: Ratings, SkipFirst: true}, []string{"a|b|5"}, "who,what,1\na,b,5\n", "movieId,userId,rating\nb,a,5\n")
}

func TestTables(t *testing.T) {
	const plain = "ad_id,clicked,price,city\n17,yes,1.5,Oslo\n4,no,,New York\n17,no,3,Oslo\n"
	want := []string{"yes ad_id=17:1 price:-1.5 city=oslo:1", "no ad_id=4:1 price=:1 city=new york:1", "no ad_id=17:1 city=oslo:1"}
	allRead(t, Format{Kind: Table, Label: "Clicked"}, want,
		plain, strings.ReplaceAll(plain, ",", "\t"), strings.NewReplacer(",", ";", ".", ",").Replace(plain), "sep=,\nClicks in May,,,\n,,,\n"+plain+",,,\n",
		strings.ReplaceAll(plain, "\n", ",,\n"), strings.ReplaceAll(plain, "New York", "\"New\nYork\""), strings.ReplaceAll(plain, ",,", ", NA ,"),
		",ad_id,clicked,price,city\n0,17,yes,1.5,Oslo\n1,4,no,,New York\n2,17,no,3,Oslo\n")

	allRead(t, Format{Kind: Table, Label: "y"}, []string{"1 id=aB:1 city=köln:1", "0 id=Ab:1 city=köln:1"}, "y,id,city\n1,aB,KÖLN\n0,Ab,Ko\u0308ln\n")

	_, format, _ := read(Format{Kind: Table, Label: "clicked"}, plain)
	check.Equal(t, DescribeColumns(format.Columns), "ad_id:cat,price:num,city:cat")
	format.Use = Predicting
	allRead(t, format, []string{" ad_id=4:1 price:1 city=oslo:1"}, "CITY,extra,Price,ad_id\nOslo,x,4,4\n")
}

func TestBadInputIsNamed(t *testing.T) {
	table, ratings, implicit := Format{Kind: Table, Label: "y"}, Format{Kind: Ratings}, Format{Kind: Ratings, Implicit: true}
	for _, c := range []struct {
		format     Format
		text, want string
	}{
		{Format{}, "1 1:1\n0 2:nan\n", "text1:2"}, {Format{}, "1 1:inf\n", "text1:1"}, {Format{}, "\n\n1 3:x\n", `text1:3: in "3:x"`},
		{Format{}, "1:1 2:1\n", "text1:1: the row has no label"}, {Format{}, "y,a\n1,2\n", "--label"}, {Format{}, "y\ta\n1\t2\n0\t3\n", "--label"},
		{Format{}, "1 1:1\n\x00", "text1:2: this is not text"}, {Format{}, strings.Repeat("1 1:1\n", 100_000) + "1 2:1e31\n", "text1:100001"},
		{ratings, "1,2,3\n1,2,nan\n", "text1:2"}, {ratings, "1,2,x\n1,2,3\n", "text1:1"}, {ratings, "a,b,five\nc,d,3\n", "--header"},
		{ratings, "user,item,rating\n1,2,3\nTotal,2,3\n", "text1:3: the last row is a total"},
		{ratings, "review_id,user_id,hotel_id,rating\n1,2,3,4\n", "leaves open"}, {ratings, "userId,movieId,timestamp\n1,2,3\n", "--implicit"},
		{ratings, "userId,movieId,year,liking\n1,2,1999,4\n", "leaves open"}, {implicit, "order,who,what,how\n" + strings.Repeat("1,2,3,4\n", 5), "leaves open"},
		{implicit, "order_id,who,item\n1,2,3\n", "leaves open"}, {ratings, "a,b,1\na,K\xf6ln,2\n", `text1:2: "a K\xf6ln" is not UTF-8`},
		{table, "y,a\n1,Bonn\n0,K\xf6ln\n", `text1:3: "K\xf6ln" is not UTF-8`}, {table, "y,Gr\xf6\xdfe\n1,2\n", "not UTF-8"},
		{Format{}, "1 K\xf6ln\n", "not UTF-8"}, {table, "PK\x03\x04\x00", "save it as CSV"},
		{ratings, "user,item,rating\na,x,4,5\n", "text1:2: the row has 4 fields"}, {ratings, "a;x;4\nb;Rocky; 2;5\n", "text1:2: the row has 4 fields"},
		{ratings, "a,x,4,5\nb,y,2\n", "text1:2: the row has 3 fields"}, {implicit, "user,item\na,Matrix, The\n", "text1:2: the row has 3 fields"},
		{ratings, "a;x;1\nb;\"Weird;4\nc;y;5\nd;Single 12\";2\n", "text1:2: an id in quotes"},
		{ratings, "a\tRocky 2\t\nb\tAlien 3\t4\n", "text1:1: the rating has no value"}, {implicit, "Ann Lee\t7\nBo Li\t8\n", `text1:1: both '\t' and ' ' could`},
		{implicit, "a|x,1\nb|y,2\n", "both ',' and '|' could"},
		{ratings, "1,2\n", "--implicit"}, {ratings, "1,2,3\n4\n", "text1:2"}, {ratings, "1\t2\t1,234\n", "ambiguous"},
		{table, "a,b\n1,2\n", `no header has the column "y"`}, {table, "y,a\n1,2\n0,3,4\n", "text1:3: the row has 3 fields"},
		{table, "y,a\n1,2\n0,3\n1,inf\n", `text1:4: column "a"`}, {table, "y,a\n,2\n", "text1:2: the row has no label"},
		{table, "y,a\n1,\"x\n0,y\n", "text1:2: a quote is never closed"}, {table, "y,a,A\n1,2,3\n", "two columns"}, {table, "y,a\n1,$1.50\n", "text1:2"},
	} {
		_, _, err := read(c.format, c.text)
		check.Fails(t, err, c.want)
	}
	_, _, err := read(table, "y,a\n1,2\n", "y,b\n1,2\n")
	check.Fails(t, err, `text2: the header has no column "a"`)
}

// tableOf writes cells as the standard library does, and returns the rows that they are.
func tableOf(cells []string) (text string, want []string) {
	var out strings.Builder
	w := csv.NewWriter(&out)
	_ = w.Write([]string{"a_id", "y"})
	for _, cell := range cells {
		_ = w.Write([]string{cell, "1"})
		want = append(want, fmt.Sprintf("1 a_id=%s:1", strings.TrimSpace(strings.NewReplacer("\r\n", " ", "\n", " ").Replace(cell))))
	}
	w.Flush()
	return out.String(), want
}

func TestQuotedNewlinesSurviveCutting(t *testing.T) {
	var cells []string
	for i := range 30_000 {
		cells = append(cells, fmt.Sprintf("line %d,\n\"0\",1\n%s", i, strings.Repeat("x\n", map[bool]int{true: chunkSize, false: i % 7}[i == 9000])))
	}
	text, want := tableOf(cells)
	got, _, err := read(Format{Kind: Table, Label: "y"}, text+"5\" disk,1\n"+text[len("a_id,y\n"):])
	check.OK(t, err)
	check.Equal(t, strings.Join(got, "\n") == strings.Join(slices.Concat(want, []string{`1 a_id=5" disk:1`}, want), "\n"), true)
}

func TestAVocabularyNumbersKeysOnceAndKeepsTheirNames(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		words := rapid.SliceOfN(rapid.StringMatching(`[0-9]{1,4}|[0-9]{8,20}|[ab]{1,12}`), 0, 400).Draw(t, "words")
		v, want := NewVocabulary(), map[string]uint32{}
		for some := range slices.Chunk(words, 150) {
			var names Names
			keys, numbers := make([]uint64, len(some)), make([]uint32, len(some))
			for i, word := range some {
				keys[i], want[word] = names.Add([]byte(word)), cmp.Or(want[word], uint32(len(want)+1))
			}
			v.Number(keys, numbers, names)
			for i, word := range some {
				check.Equal(t, [2]any{numbers[i], string(v.AppendName(nil, numbers[i]))}, [2]any{want[word], word})
			}
		}
	})
}

var plainFeature = regexp.MustCompile(`^[1-9]\d{0,17}:-?\d{1,6}(\.\d{1,6})?$`)

// FuzzSparse holds the quick ways through a row against the slow one, which two spaces force.
func FuzzSparse(f *testing.F) {
	f.Add("1 1:1 22:1 333:1 4444:1 55555:1 666666:1 7777777:1 88888888:1 999999999:1 3:-2.5 red")
	f.Add("x 1:1\r\n\n0 007:1e3 qid:1 # 2:2\n1 :1 5:")
	f.Fuzz(func(t *testing.T, text string) {
		text = "0\n" + text + "\n" + strings.Repeat("\n", 100)
		quick, _, quickErr := read(Format{}, text)
		slow, _, slowErr := read(Format{}, strings.ReplaceAll(text, " ", "  "))
		check.Equal(t, [2]any{quick, quickErr == nil}, [2]any{slow, slowErr == nil})
		for _, word := range strings.Fields(text) {
			if _, digits, _ := strings.Cut(word, ":"); plainFeature.MatchString(word) {
				check.Equal(t, check.Must(number([]byte(digits), ' ')), check.Must(strconv.ParseFloat(digits, 64)))
			}
		}
	})
}

func FuzzTable(f *testing.F) {
	f.Add("a,\"b\"\"\n\",c\r\n1;2")
	f.Add("y,a\n1,\"")
	f.Fuzz(func(t *testing.T, text string) {
		if _, _, err := read(Format{Kind: Table, Label: "y"}, text); err != nil {
			check.Fails(t, err, "text1")
		}
		if cell := strings.ReplaceAll(text, "\x00", ""); strings.TrimSpace(cell) == cell && !strings.HasPrefix(cell, "\uFEFF") {
			written, want := tableOf([]string{cell, "z"})
			got, _, err := read(Format{Kind: Table, Label: "y"}, written)
			check.Equal(t, [2]any{got, err}, [2]any{want, nil})
		}
	})
}

func FuzzRatings(f *testing.F) {
	f.Add("title\nuser::item::rating\n1::\"2\"::3\n", false)
	f.Add("a b\n\"c d\" e\n:", true)
	f.Fuzz(func(t *testing.T, text string, implicit bool) {
		format := Format{Kind: Ratings, Implicit: implicit}
		once, _, err := read(format, text)
		if err != nil {
			check.Fails(t, err, "text1:")
			return
		}
		twice, _, err := read(format, text, text)
		check.Equal(t, [2]any{twice, err}, [2]any{append(once, once...), nil})
	})
}
