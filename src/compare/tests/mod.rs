mod formats;
mod schemas;
mod shapes;
