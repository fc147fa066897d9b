//! Compiles every file in `config/recipes` into the binary, so that a recipe is one file.

use std::error::Error;
use std::path::Path;
use std::{env, fs};

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=config/recipes");
    let mut names = Vec::new();
    for entry in fs::read_dir("config/recipes")? {
        let file = entry?.file_name().to_string_lossy().into_owned();
        names.extend(file.strip_suffix(".yaml").map(String::from));
    }
    names.sort();
    let rows = names.iter().map(|name| {
        let path = format!(r#"concat!(env!("CARGO_MANIFEST_DIR"), "/config/recipes/{name}.yaml")"#);
        format!("Recipe {{ name: {name:?}, yaml: include_str!({path}) }},")
    });
    let table = format!("&[{}]", rows.collect::<String>());
    Ok(fs::write(Path::new(&env::var("OUT_DIR")?).join("recipes.rs"), table)?)
}
