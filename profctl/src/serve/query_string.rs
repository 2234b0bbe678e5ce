//! A request's parameters, and how serde reads them into the structs of [`super::params`].
//!
//! A field is the parameter of its name: a `Vec` if it may be repeated, an `Option` or a `bool` if
//! it may be left out. A field that is a struct is a group of more parameters. Unlike serde's own
//! `flatten`, that still refuses unknown names, with which a misspelt filter would go unnoticed.

use std::cell::RefCell;
use std::fmt::Display;

use serde::de::value::{MapDeserializer, SeqDeserializer};
use serde::de::{self, DeserializeOwned, Deserializer, IntoDeserializer, Visitor};
use serde::forward_to_deserialize_any;

use super::failure::{Failure, Result};

const MOST_PARAMS: usize = 64;

#[derive(Clone, Debug, Default, serde::Serialize)]
pub(super) struct QueryString(Vec<(String, String)>);

impl QueryString {
    pub(super) fn parse(query: &str) -> Self {
        Self(form_urlencoded::parse(query.as_bytes()).into_owned().collect())
    }

    pub(super) fn with(mut self, name: &str, value: impl ToString) -> Self {
        self.0.push((name.to_owned(), value.to_string()));
        self
    }

    pub(super) fn all<'a>(&'a self, name: &str) -> impl Iterator<Item = &'a str> {
        self.0.iter().filter(move |(own, _)| own == name).map(|(_, value)| value.as_str())
    }

    /// Required fields must come last in `T`, so that all names are known when one is missing.
    pub(super) fn read<T: DeserializeOwned>(&self) -> Result<T> {
        if self.0.len() > MOST_PARAMS {
            return Err(Failure::bad(format!("there are over {MOST_PARAMS} parameters")));
        }
        let known = RefCell::new(Vec::new());
        let params = T::deserialize(Field { name: "", query: self, known: &known });
        let known = known.into_inner();
        let is_unknown = |name: &&String| *name != "token" && !known.contains(&name.as_str());
        if matches!(params, Ok(_) | Err(Error::Missing(_)))
            && let Some(name) = self.0.iter().map(|(name, _)| name).find(is_unknown)
        {
            let known = if known.is_empty() { "none".to_owned() } else { known.join(", ") };
            let why = format!("there is no parameter {name:?}; this route takes {known}");
            return Err(Failure::bad(why));
        }
        Ok(params?)
    }
}

pub(super) fn wrong(name: &'static str, text: &str, why: impl Display) -> Failure {
    Error::Wrong { name, text: text.to_owned(), why: why.to_string() }.into()
}

#[derive(Debug, thiserror::Error)]
enum Error {
    #[error("the parameter {0} is missing")]
    Missing(&'static str),
    #[error("{0} is given more than once")]
    Repeated(&'static str),
    #[error("{name}={text:?} is wrong: {why}")]
    Wrong { name: &'static str, text: String, why: String },
    #[error("{0}")]
    Other(String),
}

impl de::Error for Error {
    fn custom<T: Display>(why: T) -> Self {
        Self::Other(why.to_string())
    }
}

/// One field of a struct.
#[derive(Clone, Copy)]
struct Field<'a> {
    name: &'static str,
    query: &'a QueryString,
    /// The parameters that have been asked for.
    known: &'a RefCell<Vec<&'static str>>,
}

/// One value of a parameter.
struct Value<'a> {
    name: &'static str,
    text: &'a str,
}

impl<'a> Field<'a> {
    fn values(self) -> impl Iterator<Item = Value<'a>> {
        self.known.borrow_mut().push(self.name);
        self.query.all(self.name).map(move |text| Value { name: self.name, text })
    }

    fn value(self) -> Result<Option<Value<'a>>, Error> {
        let mut values = self.values();
        match (values.next(), values.next()) {
            (value, None) => Ok(value),
            _ => Err(Error::Repeated(self.name)),
        }
    }
}

impl<'de> Deserializer<'de> for Field<'_> {
    type Error = Error;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        self.value()?.ok_or(Error::Missing(self.name))?.deserialize_any(visitor)
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        match self.value()? {
            Some(value) => visitor.visit_some(value),
            None => visitor.visit_none(),
        }
    }

    fn deserialize_bool<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        let Some(value) = self.value()? else { return visitor.visit_bool(false) };
        visitor.visit_bool(value.text.parse().map_err(|_| value.wrong("write true or false"))?)
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_seq(SeqDeserializer::new(self.values()))
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        let fields = fields.iter().map(|&name| (name, Self { name, ..self }));
        visitor.visit_map(MapDeserializer::new(fields))
    }

    forward_to_deserialize_any! {
        i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf unit unit_struct
        newtype_struct tuple tuple_struct map enum identifier ignored_any
    }
}

impl Value<'_> {
    fn wrong(&self, why: impl Display) -> Error {
        Error::Wrong { name: self.name, text: self.text.to_owned(), why: why.to_string() }
    }
}

impl<'de> Deserializer<'de> for Value<'_> {
    type Error = Error;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_str(self.text).map_err(|why: Error| self.wrong(why))
    }

    forward_to_deserialize_any! {
        bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf option unit
        unit_struct newtype_struct seq tuple tuple_struct map struct enum identifier ignored_any
    }
}

impl IntoDeserializer<'_, Error> for Field<'_> {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

impl IntoDeserializer<'_, Error> for Value<'_> {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}
