package predict

import (
	"slices"
	"strings"
	"testing"

	"example.com/kubectl-seldon/test/fuzztest"
)

// rowsIn returns the check that a CSV file makes.
func rowsIn(text, labelColumn, protocol string) (Check, []string, error) {
	d := &Documents{labelColumn: labelColumn}
	if err := d.addFile("rows.csv", []byte(text)); err != nil {
		return Check{}, nil, err
	}
	cases, _ := Pair(d, nil)
	c, err := Check{Cases: cases}.inProtocol(protocol)
	if err != nil {
		return c, nil, err
	}
	return c, d.Notes, c.Validate(protocol)
}

func TestRowsAsSpreadsheetsSaveThem(t *testing.T) {
	want := []string{
		`{"data":{"names":["age","spend"],"ndarray":[[31,3.5]]}} 0`,
		`{"data":{"names":["age","spend"],"ndarray":[[-2,null]]}} 1`,
	}
	for _, text := range []string{
		"age,spend,churned\n31,3.5,0\n-2,,1\n",
		"age;spend;CHURNED\r\n31;3.5;0\r\n;;\r\n\r\n-2;;1",
		"age\tspend\tchurned\n31\t3.5\t0\n-2\t\t1\n",
		"sep=;\nage;spend;churned\n-;---;\n31;3.5;0\n-2;NA;1\n",
		"Churned|age|spend\r0|+31|3.5\r1|−2|#N/A\r",
		"\n,,,,\n,age, \"spend\",churned,\n,31,3.5,0,\n,-2,NaN,1,\n",
		`"age","spend","churned"` + "\n" + `"31"," 3.5","0",` + "\n" + `"-2","","1",`,
	} {
		c, _, err := rowsIn(text, "churned", "seldon")
		var got []string
		for _, one := range c.Cases {
			got = append(got, string(one.Request.Text)+" "+one.Request.Label)
		}
		if err != nil || !slices.Equal(got, want) {
			t.Errorf("%q gave %q, %v", text, got, err)
		}
	}
}

func TestRowsInEachProtocol(t *testing.T) {
	const numbers, mixed = "a,b\n1,.5\n", "id,zip,land,new\n12345678901234567891,01234,NA,TRUE\n"
	for _, c := range []struct{ text, protocol, want string }{
		{mixed, "", `{"data":{"names":["id","zip","land","new"],"ndarray":[[12345678901234567891,"01234",null,true]]}}`},
		{"land\nNA\n\"a \"\"b\"\"\"\n", "", `{"data":{"names":["land"],"ndarray":[["NA"]]}}`},
		{"0,1\n5,6\n", "", `{"data":{"names":["0","1"],"ndarray":[[5,6]]}}`},
		{"text\nyes; no\nwell\nso\n", "", `{"data":{"names":["text"],"ndarray":[["yes; no"]]}}`},
		{numbers, "tensorflow", `{"instances":[[1,0.5]]}`},
		{"a,b\n1,x\n", "tensorflow", `{"instances":[{"a":1,"b":"x"}]}`},
		{numbers, "v2", `{"inputs":[{"name":"input-0","shape":[1,2],"datatype":"FP64","data":[1,0.5]}]}`},
		{"a,b\n1,x\n", "kfserving", `{"parameters":{"content_type":"pd"},"inputs":[{"name":"a","shape":[1,1],"datatype":"INT64","data":[1]},` +
			`{"name":"b","shape":[1,1],"datatype":"BYTES","parameters":{"content_type":"str"},"data":["x"]}]}`},
	} {
		got, _, err := rowsIn(c.text, "", c.protocol)
		if err != nil || string(got.Request) != c.want {
			t.Errorf("%q gave %s, %v", c.text, got.Request, err)
		}
	}
}

func TestAmbiguousRowsNameTheCause(t *testing.T) {
	for text, message := range map[string]string{
		"Customers\na,y\n1,2\n3,4\n":              `title or a comment in line 1, "Customers"`,
		"Customers;;\n\na;b;y\n1;2;3\n":           "title or a comment in line 1",
		"Exported,today,\na,b,y\n1,2,3\n":         "remove any title",
		"a;y\n1;0\n3,5;1\n":                       `"3,5" in line 3, column "a", a number with a decimal comma`,
		"a,y\n3,5,1\n":                            "write a point for a decimal comma",
		"a,y\n1 234,1\n":                          "thousands separator",
		"a,y\n12%,1\n":                            "percent sign",
		"a,y\n$5,1\n":                             "currency sign",
		"a,y\n#DIV/0!,1\n":                        "spreadsheet's error",
		"a,y\n1,0\n2,1\nTotal,1\n":                `"Total" in line 4, column "a", among numbers`,
		"5.1,3.5\n4.9,3.0\n":                      "numbers in line 1, where the header must be",
		",a,y\n0,1,2\n":                           "index=False",
		"a,a,y\n1,2,3\n":                          `two columns named "a"`,
		"a,y\n1,2\na,y\n":                         "header again in line 3",
		"a,b,y\n1,2,3\n1,2\n":                     "2 cells in line 3, and 3 in its header",
		"a,y\n\"1,2\n3,4\n":                       "unclosed quote in line 2",
		"a,y\n":                                   "at least one row",
		"a,b\n1,2\n":                              `no column "y" for --label-column; it has a, b`,
		"y\n1\n":                                  "no column but the label",
		"a,y\n1,2\nZo\xeb,1\n":                    "not UTF-8 text, from line 3",
		irisRequest + "\n" + irisRequest:          "has JSON",
		"a,y\n" + strings.Repeat("1,2\n", 10_000): "",
		"a,y\n" + strings.Repeat("1,2\n", 10_001): "more than the limit of 10000",
	} {
		_, _, err := rowsIn(text, "y", "")
		wantError(t, err, message)
	}
	_, notes, err := rowsIn("children\n1\n3+\n3+\n3+\n", "", "")
	if err != nil || len(notes) != 1 || !strings.Contains(notes[0], `column "children" is read as text, since line 3 has "3+"`) {
		t.Errorf("got %q, %v", notes, err)
	}
}

func FuzzRows(f *testing.F) {
	fuzztest.Seed(f, 500, []byte("a,b,y\n1,.5,x\n-2e3,,\"y\"\n"), []byte("sep=;\r\nA;Y;\r\ntrue;1;\r\n;;\r\n"), []byte("é\ty\n\"a\nb\"\t-inf\n"))
	f.Fuzz(func(t *testing.T, text []byte) {
		for _, label := range []string{"", "y"} {
			d := &Documents{labelColumn: label}
			if err := d.addFile("rows.csv", text); err != nil {
				if strings.ContainsAny(err.Error(), "\n\r\x1b") {
					t.Errorf("the error %q is not one plain line", err)
				}
				continue
			}
			for _, document := range d.All {
				for _, p := range protocols {
					request := []byte(p.rowRequest(document.row))
					if err := validateBody(blankNonFinite(request), p, requestFields); err != nil {
						t.Errorf("%q became %s, which %v", text, request, err)
					}
				}
			}
		}
	})
}
