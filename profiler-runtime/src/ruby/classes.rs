//! Reads the names of classes and modules.

use super::objects::{CLASS, MODULE, Objects};
use crate::function::LONGEST_NAME;

/// Of a class's instance variables, so many are searched.
const MOST_VARIABLES: u64 = 1024;

pub(super) struct Classes<'a> {
    pub(super) objects: Objects<'a>,
    /// The address of the pointer to the VM.
    pub(super) machine: u64,
}

impl Classes<'_> {
    /// What goes before the name of a method of this class: `Cart#`, or `Cart.` for a method of
    /// the class itself. It is empty for a class without a name, and None if that cannot be read.
    pub(super) fn prefix(&self, owner: u64) -> Option<String> {
        let (objects, at) = (self.objects, self.objects.at);
        let flags = objects.object(owner, &[CLASS, MODULE])?.word(0);
        let (class, separator) = if flags & 0x1f == CLASS && flags & at.singleton_flag != 0 {
            (self.field(owner, at.class_attached, "__attached__")?, '.')
        } else {
            (owner, '#')
        };
        let path = match objects.object(class, &[CLASS, MODULE]) {
            Some(_) => self.field(class, at.class_path, "__classpath__")?,
            None => 0,
        };
        // A class inside a module without a name has that module's address in its own.
        let name = objects.string(path, LONGEST_NAME).filter(|name| !name.starts_with('#'));
        Some(name.map_or(String::new(), |name| format!("{name}{separator}")))
    }

    /// Before 3.3 it is a hidden instance variable. 0 if the class has none.
    fn field(&self, class: u64, offset: u64, variable: &str) -> Option<u64> {
        match offset {
            0 if self.objects.at.class_extension != 0 => self.in_table(class, variable),
            0 => self.by_shape(class, variable),
            _ => self.objects.memory.word(class, offset),
        }
    }

    fn is_called(&self, id: u64, name: &str) -> bool {
        self.objects.name_of(id).is_some_and(|it| it == name)
    }

    /// An entry has a hash, which is all ones once it is deleted, a key and a value.
    fn in_table(&self, class: u64, variable: &str) -> Option<u64> {
        let Objects { at, memory, .. } = self.objects;
        let table = memory.word(memory.word(class, at.class_extension)?, at.extension_variables)?;
        if table == 0 {
            return Some(0);
        }
        let len = 24 * memory.word(table, at.table_end)?.min(MOST_VARIABLES);
        let entries = memory.block(memory.word(table, at.table_entries)?, len)?;
        let found = (0..len).step_by(24).find(|&entry| {
            entries.word(entry) != u64::MAX && self.is_called(entries.word(entry + 8), variable)
        });
        Some(found.map_or(0, |entry| entries.word(entry + 16)))
    }

    /// Each shape adds one variable to those of its parent.
    fn by_shape(&self, class: u64, variable: &str) -> Option<u64> {
        let Objects { at, memory, .. } = self.objects;
        let (shapes, mut number) = (self.shapes()?, memory.u32(class, 4)?);
        for _ in 0..MOST_VARIABLES {
            if number == 0 || number == u32::MAX {
                break;
            }
            let address = shapes.checked_add(u64::from(number) * at.shape_size)?;
            let shape = memory.block(address, at.shape_size)?;
            if self.is_called(shape.word(at.shape_name), variable) {
                let index = u64::from(shape.u32(at.shape_count).checked_sub(1)?);
                return memory.word(memory.word(class, at.class_values)?, 8 * index);
            }
            number = shape.u32(at.shape_parent);
        }
        Some(0)
    }

    /// The list of shapes is followed by its first. The two lie later where locks are larger than
    /// on x86-64.
    fn shapes(&self) -> Option<u64> {
        let Objects { at, memory, .. } = self.objects;
        let start = memory.word(self.machine, 0)?.checked_add(at.vm_shapes)?;
        let fields = memory.block(start, 128)?;
        let is_list = |&at: &u64| {
            // An empty list of another kind points to itself twice.
            fields.word(at) == fields.word(at + 8) && ![0, start + at].contains(&fields.word(at))
        };
        (0..120).step_by(8).find(is_list).map(|at| fields.word(at))
    }
}
