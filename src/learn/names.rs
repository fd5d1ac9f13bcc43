//! What a column's name suggests. A name never decides alone: the cells must agree.

/// The words of a name in lower case, split at signs and where `camelCase` rises.
fn words(name: &str) -> Vec<String> {
    let mut spaced = String::new();
    let mut after_lower = false;
    for sign in name.chars() {
        spaced.extend((after_lower && sign.is_uppercase()).then_some(' '));
        spaced.push(if sign.is_alphanumeric() { sign } else { ' ' });
        after_lower = sign.is_lowercase();
    }
    spaced.split_whitespace().map(str::to_lowercase).collect()
}

fn is_among(word: &str, list: &str) -> bool {
    list.split(' ').any(|own| own == word)
}

pub struct Name {
    written: String,
    words: Vec<String>,
}

impl Name {
    /// A column without a name suggests nothing.
    pub fn new(name: Option<&str>) -> Self {
        let name = name.unwrap_or_default();
        Self { written: name.into(), words: words(name) }
    }

    fn last(&self) -> &str {
        self.words.last().map_or("", String::as_str)
    }

    /// What pandas, R and spreadsheets call the row labels that they save, wherever the column is.
    pub fn is_saved_index(&self, is_first: bool) -> bool {
        let is_unnamed = self.words.first().is_some_and(|first| first == "unnamed");
        is_unnamed && (is_first || self.words[1..].first().is_some_and(|number| number == "0"))
            || self.written.starts_with("__index_level_")
            || ["...1", "level_0"].contains(&self.written.as_str())
    }

    /// As [`is_saved_index`](Self::is_saved_index), but the name may also be a feature's.
    pub fn may_be_index(&self) -> bool {
        let joined = self.words.concat();
        ["X", "X.1", "#"].contains(&self.written.as_str())
            || is_among(&joined, "index idx row rowid rownames rownumber no nr")
    }

    pub fn is_id(&self) -> bool {
        let stem = self.last().strip_suffix("id").unwrap_or("-");
        self.words.first().is_some_and(|first| first == "id")
            || is_among(self.last(), "id uid uuid guid")
            || is_among(stem, "customer user passenger patient order item product record store")
    }

    pub fn is_code(&self) -> bool {
        self.is_id() || is_among(self.last(), "code zip zipcode postcode postalcode plz sku fips")
    }

    pub fn is_date(&self) -> bool {
        let is_date =
            |word: &String| is_among(word, "date datetime timestamp dob birthdate datum fecha");
        self.words.iter().any(is_date)
    }

    /// Like `time` or `created_at`, which may also hold a duration or a count.
    pub fn may_be_moment(&self) -> bool {
        self.is_date() || is_among(self.last(), "time ts at on created updated epoch")
    }
}
