//! Properties of every form, over seeded random schemas, valid and not.

use std::collections::BTreeSet;
use std::env;

use fastrand::Rng;
use hermes_mcp::internal::catalog::{Renames, derive};
use hermes_mcp::{Json, Provider};
use serde_json::{Value, json};

use crate::rules::{assert_obeys, elements, names};

#[rustfmt::skip]
const NAMES: &[&str] = &[
    "a", "b", "filter[id]", "filter_id", "filter id", "page-size", "x.y", "3d", "", "名前", "type", "required",
    "properties", "definitions", "$ref", "a_name_that_goes_on_and_on_and_on_and_on_and_on_and_on_and_on_and_on",
];

#[rustfmt::skip]
const REFERENCES: &[&str] = &[
    "#", "#/$defs/a", "#/$defs/b", "#/definitions/a", "#/definitions/b", "#/properties/a", "#/anyOf/0",
    "#/properties/page-size", "#/properties/a/anyOf/1", "#/properties/filter%20id", "#/$defs/a/properties/b",
    "#/nowhere", "#anchor", "other.json#/a",
];

struct Generator(Rng);

impl Generator {
    fn pick(&mut self, choices: Value) -> Value {
        self.0.choice(choices.as_array().unwrap()).unwrap().clone()
    }

    fn several<T: FromIterator<I>, I>(&mut self, mut one: impl FnMut(&mut Self) -> I) -> T {
        (0..self.0.usize(..4)).map(|_| one(self)).collect()
    }

    fn name(&mut self) -> &'static str {
        self.0.choice(NAMES).unwrap()
    }

    fn data(&mut self) -> Value {
        self.pick(json!(["up", "down", "", 1, 2, 2.5, true, null, [], {"definitions": 1, "required": ["a"]}]))
    }

    fn root(&mut self) -> Value {
        let mut root = self.keywords(3);
        root["type"] = "object".into();
        if self.0.u8(..4) > 0 {
            root["properties"] = self.several(|it| (it.name(), it.schema(3)));
        }
        for folder in ["$defs", "definitions"] {
            if self.0.bool() {
                root[folder] = json!({"a": self.schema(2), "b": self.schema(2)});
            }
        }
        root
    }

    fn schema(&mut self, depth: usize) -> Value {
        match self.0.u8(..20) {
            0 => self.pick(json!([true, false, null, "string", []])),
            1 | 2 => json!({"type": "null"}),
            3 | 4 => json!({"const": self.data()}),
            5 | 6 => json!({"$ref": self.0.choice(REFERENCES)}),
            _ => self.keywords(depth),
        }
    }

    fn keywords(&mut self, depth: usize) -> Value {
        (0..self.0.usize(..5)).map(|_| self.keyword(depth)).collect()
    }

    fn keyword(&mut self, depth: usize) -> (&'static str, Value) {
        let below = depth.saturating_sub(1);
        match self.0.u8(..if depth == 0 { 13 } else { 24 }) {
            0 | 1 => ("type", self.pick(json!(["object", "array", "string", "integer", "null", "any", ""]))),
            2 => ("type", self.several(|it| it.pick(json!(["object", "array", "string", "number", "null"])))),
            3 => ("required", self.several(Self::name)),
            4 => ("enum", self.several(Self::data)),
            5 => (self.0.choice(["const", "default", "x-vendor"]).unwrap(), self.data()),
            6 => ("$ref", json!(self.0.choice(REFERENCES))),
            7 => ("pattern", self.pick(json!(["^a+$", "^(?!\\.)a", "(?<=a)b"]))),
            8 => ("format", self.pick(json!(["uri", "date-time", "int32"]))),
            9 => ("description", self.pick(json!(["Says what", "Hides\u{e0041}\u{202e}"]))),
            10 => (self.0.choice(["minimum", "exclusiveMinimum"]).unwrap(), self.pick(json!([0, 1.5, true]))),
            11 => ("$schema", json!("http://json-schema.org/draft-07/schema#")),
            12 => {
                let spoiled = ["required", "properties", "anyOf", "items", "minLength", "enum", "nullable"];
                (self.0.choice(spoiled).unwrap(), self.data())
            }
            13..=15 => ("properties", self.several(|it| (it.name(), it.schema(below)))),
            16..=19 => {
                let list = ["anyOf", "anyOf", "oneOf", "allOf", "items", "prefixItems"];
                (self.0.choice(list).unwrap(), self.several(|it| it.schema(below)))
            }
            20 => ("items", self.schema(below)),
            21 | 22 => {
                let single = ["additionalProperties", "not", "if", "then", "propertyNames"];
                (self.0.choice(single).unwrap(), self.schema(below))
            }
            _ => {
                let map = ["patternProperties", "dependencies", "definitions"];
                (self.0.choice(map).unwrap(), self.several(|it| (it.name(), it.schema(below))))
            }
        }
    }
}

/// The root's own parameters, and those of its branches that an object could match.
fn parameters(schema: &Value) -> BTreeSet<String> {
    let branches = ["anyOf", "oneOf", "allOf"].into_iter().flat_map(|union| elements(&schema[union]));
    let branches = branches.filter(|branch| branch["type"] != "null");
    names(schema).map(String::from).chain(branches.flat_map(parameters)).collect()
}

/// `SCHEMA_CASES` sets how many seeds are tried.
#[test]
fn every_form_obeys_its_provider_is_final_and_keeps_the_parameters() {
    for seed in 0..env::var("SCHEMA_CASES").map_or(400, |count| count.parse().unwrap()) {
        let given = Generator(Rng::with_seed(seed)).root();
        let original = Json::from(given.clone());
        let renames = Renames::of(&original);
        for provider in Provider::DERIVED {
            let _case = Case(seed, provider, &original);
            let once = derive(&original, provider).schema;
            let form: Value = once.deserialize().unwrap();
            assert_obeys(&form, provider);
            assert!(!once.as_str().contains(['\u{e0041}', '\u{202e}']));
            assert_eq!(derive(&once, provider).schema, once, "deriving twice");

            // What a model would send if it gave every parameter that it was shown.
            let sent = Json::from(parameters(&form).into_iter().map(|name| (name, 1)).collect::<Value>());
            let received: Value = renames.restore(&sent).unwrap_or(sent).deserialize().unwrap();
            for name in parameters(&given) {
                assert!(received.get(&name).is_some(), "`{name}` is lost in {once}");
            }
        }
    }
}

/// Names the case that failed.
struct Case<'a>(u64, Provider, &'a Json);

impl Drop for Case<'_> {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("seed {}, for {:?}: {}", self.0, self.1, self.2);
        }
    }
}
