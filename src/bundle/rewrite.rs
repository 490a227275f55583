//! Serialises a value with each of its strings rewritten.
//!
//! Names of fields and variants stay as they are, which a walk over JSON could not promise:
//! a host may well be called `gpu`, and a user `intel`.

use serde::ser::{self, Serialize, Serializer};

type Edit<'a> = &'a dyn Fn(&str) -> String;

/// A value, a serializer or one of its compound states, with the edit to make.
pub struct Rewritten<'a, T>(pub T, pub Edit<'a>);

impl<T: Serialize + ?Sized> Serialize for Rewritten<'_, &T> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        self.0.serialize(Rewritten(out, self.1))
    }
}

type Name = &'static str;

macro_rules! pass_on {
    ($($method:ident($($argument:ident: $kind:ty),*);)*) => {$(
        fn $method(self, $($argument: $kind),*) -> Result<S::Ok, S::Error> {
            self.0.$method($($argument),*)
        }
    )*};
}

macro_rules! wrap_content {
    ($($method:ident($($argument:ident: $kind:ty),*);)*) => {$(
        fn $method<T: Serialize + ?Sized>(self, $($argument: $kind,)* value: &T) -> Result<S::Ok, S::Error> {
            self.0.$method($($argument,)* &Rewritten(value, self.1))
        }
    )*};
}

macro_rules! wrap_state {
    ($($state:ident = $method:ident($($argument:ident: $kind:ty),*);)*) => {$(
        type $state = Rewritten<'a, S::$state>;

        fn $method(self, $($argument: $kind),*) -> Result<Self::$state, S::Error> {
            Ok(Rewritten(self.0.$method($($argument),*)?, self.1))
        }
    )*};
}

impl<'a, S: Serializer> Serializer for Rewritten<'a, S> {
    type Ok = S::Ok;
    type Error = S::Error;

    fn serialize_str(self, text: &str) -> Result<S::Ok, S::Error> {
        self.0.serialize_str(&self.1(text))
    }

    pass_on! {
        serialize_bool(value: bool);
        serialize_i8(value: i8);
        serialize_i16(value: i16);
        serialize_i32(value: i32);
        serialize_i64(value: i64);
        serialize_u8(value: u8);
        serialize_u16(value: u16);
        serialize_u32(value: u32);
        serialize_u64(value: u64);
        serialize_f32(value: f32);
        serialize_f64(value: f64);
        serialize_char(value: char);
        serialize_bytes(value: &[u8]);
        serialize_none();
        serialize_unit();
        serialize_unit_struct(name: Name);
        serialize_unit_variant(name: Name, index: u32, variant: Name);
    }

    wrap_content! {
        serialize_some();
        serialize_newtype_struct(name: Name);
        serialize_newtype_variant(name: Name, index: u32, variant: Name);
    }

    wrap_state! {
        SerializeSeq = serialize_seq(length: Option<usize>);
        SerializeTuple = serialize_tuple(length: usize);
        SerializeTupleStruct = serialize_tuple_struct(name: Name, length: usize);
        SerializeTupleVariant = serialize_tuple_variant(name: Name, index: u32, variant: Name, length: usize);
        SerializeMap = serialize_map(length: Option<usize>);
        SerializeStruct = serialize_struct(name: Name, length: usize);
        SerializeStructVariant = serialize_struct_variant(name: Name, index: u32, variant: Name, length: usize);
    }
}

macro_rules! compound {
    ($($state:ident { $($method:ident($($key:ident)?)),+ })*) => {$(
        impl<S: ser::$state> ser::$state for Rewritten<'_, S> {
            type Ok = S::Ok;
            type Error = S::Error;

            $(fn $method<T: Serialize + ?Sized>(&mut self, $($key: Name,)? value: &T) -> Result<(), S::Error> {
                self.0.$method($($key,)? &Rewritten(value, self.1))
            })+

            fn end(self) -> Result<S::Ok, S::Error> {
                self.0.end()
            }
        }
    )*};
}

compound! {
    SerializeSeq { serialize_element() }
    SerializeTuple { serialize_element() }
    SerializeTupleStruct { serialize_field() }
    SerializeTupleVariant { serialize_field() }
    SerializeMap { serialize_key(), serialize_value() }
    SerializeStruct { serialize_field(key) }
    SerializeStructVariant { serialize_field(key) }
}
