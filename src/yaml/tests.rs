use serde_json::json;

use super::*;

#[test]
fn scalars_keep_their_spelling_and_quoting() {
    for (written, text, kind) in [
        ("1.10", "1.10", Kind::Number),
        ("True", "True", Kind::Bool),
        ("", "", Kind::Null),
        ("on", "on", Kind::Plain),
        ("0644", "0644", Kind::Plain),
        ("it's", "it's", Kind::Plain),
        ("'on'", "on", Kind::Quoted),
        ("\"0644\"", "0644", Kind::Quoted),
        ("\"\"", "", Kind::Quoted),
        ("!!str 0644", "0644", Kind::Quoted),
        ("!!string False", "False", Kind::Quoted),
        ("!!binary AJb/", "AJb/", Kind::Binary),
        ("|-\n  on", "on", Kind::Quoted),
    ] {
        let root = read(&format!("a: 1\nb: {written}\n"), Dialect::Config).unwrap();
        let node = root.get("b").unwrap();
        let scalar = node.as_scalar().unwrap();
        assert_eq!((&*scalar.text, scalar.kind, node.line), (text, kind, 2), "{written}");
    }
}

#[test]
fn own_keys_win_over_merged_ones() {
    let text = "a: &a {x: 1, y: 2}\nb:\n  y: 3\n  <<: *a\n";
    let root = read(text, Dialect::Config).unwrap();
    assert_eq!(root.to_json()["b"], json!({"x": 1, "y": 3}));
}

#[test]
fn bad_documents_name_their_line() {
    let mut bomb = format!("a0: &a0 {}\n", "x".repeat(100_000));
    bomb += &format!("a1: [{}]\n", "*a0,".repeat(1000));
    for (text, line, message) in [
        ("a: 1\nb: 2\na: 3\n".to_owned(), 3, "duplicate key"),
        ("a: 1\nb: [\n".to_owned(), 2, "unclosed"),
        (format!("a: {}", "[".repeat(900_000)), 1, "nested"),
        (format!("a:\n{}x", "- ".repeat(500)), 2, "nested"),
        ("a: 1\nb: &b [*b]\n".to_owned(), 2, "its own anchor"),
        (format!("a: &a {0}{1}\nb: {0}*a{1}", "[".repeat(60), "]".repeat(60)), 2, "nested"),
        ("a: 1\nb: x\0y\nc: 2\n".to_owned(), 2, "character"),
        ("a:\n\tb: 1\n".to_owned(), 2, "tabs"),
        ("a: 1\n\n---\nb: 1\n".to_owned(), 3, "another starts"),
        ("```yaml\na: 1\n```\n".to_owned(), 1, "Markdown"),
        ("a:\u{a0}1\nb: 2\n".to_owned(), 2, "no-break space"),
        (bomb, 2, "aliases"),
    ] {
        let error = read(&text, Dialect::Config).unwrap_err();
        assert!(error.message.contains(message), "{error}");
        assert_eq!(error.line, line, "{error}");
    }
}

#[test]
fn an_alias_is_the_latest_anchor_of_its_name() {
    let root = read("[&v one, *v, &v two, &w three, *v, *w]", Dialect::Config).unwrap();
    assert_eq!(root.to_json(), json!(["one", "one", "two", "three", "two", "three"]));
}

#[test]
fn what_only_yaml_1_1_allows_is_read() {
    for (text, value) in [
        ("a: [wget, -O, -, x, -]", json!(["wget", "-O", "-", "x", "-"])),
        ("a: \"x\"# comment", json!("x")),
        ("a: [\nx,\n\ty\n]", json!(["x", "y"])),
        ("a:\n|-\n  x\n", json!("x")),
        ("a: |\n    \n  # comment\n", json!("")),
        ("b: {\n\tc: 1\n}\na: |\n  x\n  \ty\n", json!("x\n\ty\n")),
        ("a: 'x\ny'", json!("x y")),
        ("a: |\n  x", json!("x")),
        ("a: 'x\u{2028}  y\u{85}  z'", json!("x\u{2028}y z")),
        ("{\"a\":\t\"\\ud83d\\ude00\\/\u{85}\"}", json!("😀/\u{85}")),
    ] {
        for dialect in [Dialect::Config, Dialect::Manifest] {
            assert_eq!(read(text, dialect).unwrap().to_json()["a"], value, "{text}");
        }
    }
}

/// The values are those that kubectl reads.
#[test]
fn unicode_separators_are_line_breaks_that_a_value_keeps() {
    for (text, value) in [
        ("a: \"x\u{2028}\n    y\"", "x\u{2028}\ny"),
        ("a: >\n    x\u{2028}    y\n    z\n", "x\u{2028}y z\n"),
        ("a: x\n    \u{2029}    y", "x\u{2029}y"),
        ("# comment\u{2028}a: x\u{2029}b: y", "x"),
    ] {
        let (_, body) = split(text)[0].head_and_body();
        assert_eq!(read(body, Dialect::Manifest).unwrap().text("a"), Some(value), "{text:?}");
    }
    assert!(read("a: x\u{2028}y", Dialect::Manifest).is_err());
    assert_eq!(read("a: x\u{2028}y", Dialect::Config).unwrap().text("a"), Some("x\u{2028}y"));
}

/// The second reader is a port of libyaml, as kubectl's is.
#[test]
fn every_kind_of_line_break_is_read_and_written_as_yaml_1_1_does() {
    let second_reader = |text: &str| serde_yaml::from_str::<serde_json::Value>(text);
    let styles = [("", ""), ("'", "'"), ("\"", "\"")].into_iter().chain(
        ["|\n  ", "|-\n  ", "|+\u{2028}  ", "|2\n  ", ">\n  ", ">+\n  ", ">2-\n  "]
            .map(|head| (head, "")),
    );
    let styles: Vec<_> = styles.collect();
    let breaks = ["\n", "\r\n", "\u{85}", "\u{2028}", "\u{2029}"];
    let words = ["x", "é y", " ", "", "", "''", "\\", "\\n", "\\ "];
    let mut random = fastrand::Rng::with_seed(2028);
    let mut compared = 0;
    for _ in 0..20_000 {
        let (open, close) = *random.choice(&styles).unwrap();
        let mut text = format!("# \u{2028}a: {open}");
        for _ in 0..random.usize(1..5) {
            text += random.choice(words).unwrap();
            text += random.choice(breaks).unwrap();
            text += random.choice(["  ", "  ", "  ", "   ", ""]).unwrap();
        }
        text += random.choice(words).unwrap();
        text += close;
        text +=
            random.choice(["\nb: 1\n", "\u{2029}b: 1", "\n # c\u{2028}b: 1", "\n", ""]).unwrap();
        let Ok(wanted) = second_reader(&text) else {
            continue;
        };
        let root =
            read(&text, Dialect::Manifest).unwrap_or_else(|error| panic!("{error}: {text:?}"));
        assert_eq!(root.to_json(), wanted, "{text:?}");
        assert_eq!(second_reader(&write_with_comments(&root)).unwrap(), wanted, "{text:?}");
        compared += 1;
    }
    assert!(compared > 10_000, "only {compared} were valid");
}

#[test]
fn errors_show_no_part_of_a_value() {
    for value in ["{a: b,SECRET,SECRET}", "!SECRET", "*SECRET", "!!int SECRET", "!SECRET!x y", "@"]
    {
        let message = read(&format!("key: {value}"), Dialect::Config).unwrap_err().message;
        assert!(!message.contains("SECRET") && !message.contains('@'), "{message}");
    }
}

const COMMENTED: &str = "\
# 1
a: 1 # 2
b: # 3
  # 4
  - x # 5
  # 6
  - c: | # 7
      text
    # 8
    d: [] # 9
e: null # 10
# 11
";

#[test]
fn comments_are_written_where_they_stood() {
    let root = read(COMMENTED, Dialect::Manifest).unwrap();
    assert_eq!(write_with_comments(&root), COMMENTED);
    assert_eq!(read(&write(&root), Dialect::Manifest).unwrap(), root);
    assert!(!write(&root).contains('#'));
}

#[test]
fn comments_outlast_what_they_stood_by() {
    let text =
        "a: 1 # 1\na: [ # 2\n  x, # 3\n  # 4\n] # 5\n<<: {b: 1} # 6\nc: # 7\n  # 8\n  x # 9\n";
    let written = write_with_comments(&read(text, Dialect::Manifest).unwrap());
    assert_eq!(written.matches('#').count(), 9, "{written}");
    assert!(written.contains("- x # 3\n") && written.contains("c: x # 9\n"), "{written}");

    let original = read(COMMENTED, Dialect::Manifest).unwrap();
    let mut edited = original.clone();
    *edited.entry(&["a"]) = node!(2);
    edited.entry(&["b"]).list_mut().remove(0);
    edited.remove("e");
    edited.keep_comments_of(&original);
    let written = write_with_comments(&edited);
    assert_eq!(written.matches('#').count(), 11, "{written}");
    assert!(written.contains("a: 2 # 2\n# 4\n# 5\nb: # 3\n"), "{written}");
}

#[test]
fn an_alias_repeats_only_markers() {
    let text = "a: &a x # {\"$imagepolicy\": \"p\"}\nb: &b y # why\nc: [*a, *b]\n";
    let written = write_with_comments(&read(text, Dialect::Manifest).unwrap());
    assert!(written.ends_with("c:\n  - x # {\"$imagepolicy\": \"p\"}\n  - y\n"), "{written}");
}
